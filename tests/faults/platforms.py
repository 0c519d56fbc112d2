"""The simulator's workers, as processes that can die."""

from dataclasses import replace
from datetime import timedelta

from hourhand.aws import limits
from hourhand.simulator.machine import MachineWorkers
from hourhand.simulator.stack import StackWorkers
from tests.faults import unreliable


class Stack(StackWorkers):
    """Each invocation is a process."""

    def __init__(self, scheduler, engine, composer, channels):
        super().__init__(scheduler.loop, engine, composer, channels)
        self._scheduler = scheduler

    async def _run(self, instance, batch):
        life = timedelta(seconds=limits.WORKER_SECONDS) - limits.WORKER_RESERVE
        process = self._scheduler.process("worker", deadline=self._scheduler.now() + life)
        lives = await self._scheduler.run_as(process, super()._run, instance, batch)
        process.crashed = not lives  # Lambda also ends the threads of one that it times out.
        return lives


class Runner(MachineWorkers):
    """One `hourhand run`, which is started again when it dies."""

    def __init__(self, scheduler, engine, database, composer, channels):
        self._scheduler, self._parts = scheduler, (engine, database, composer, channels)
        self._process = None
        self._boot()

    def _boot(self):
        engine, database, composer, channels = self._parts
        own = replace(engine, queue=unreliable.MachineQueue(self._scheduler, database))
        super().__init__(self._scheduler.loop, own, composer, channels)
        self._process = self._scheduler.process("worker")

    def turns(self):
        if self._process.crashed:
            self._boot()
        return super().turns()

    async def _serve(self, worker, report):
        await self._scheduler.run_as(self._process, super()._serve, worker, report)


class Machine:
    """Two runners on one file."""

    invocations = ()

    def __init__(self, scheduler, *parts):
        self._random = scheduler.random
        self._runners = [Runner(scheduler, *parts) for _ in range(2)]

    def turns(self):
        return [at for runner in self._runners for at in runner.turns()]

    def start(self):
        for runner in self._random.sample(self._runners, 2):
            runner.start()

    def stop(self):
        for runner in self._runners:
            runner.stop()
