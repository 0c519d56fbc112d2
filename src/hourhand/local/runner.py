"""Runs tick, workers and reconcile as threads of one process."""

import logging
import math
import threading
from collections.abc import Callable
from datetime import timedelta
from functools import partial

from hourhand.dispatch.engine import Engine
from hourhand.dispatch.events import publish
from hourhand.dispatch.leaps import trusted_time
from hourhand.dispatch.reconcile import reconcile
from hourhand.dispatch.tick import tick
from hourhand.dispatch.worker import Job, Worker
from hourhand.local.ahead import RenderingAhead
from hourhand.local.queue import HOLD_FOR, SqliteQueue
from hourhand.model import Policy
from hourhand.ports import Channels, Composer, Publisher

log = logging.getLogger(__name__)

TICK_SECONDS = 5.0
RECONCILE_SECONDS = 15.0
RENEW_SECONDS = 2.0
POLL_SECONDS = 0.05
"""How soon a job that another process enqueued for right now is noticed."""
CHORE_TIME = timedelta(seconds=5)
"""A chore stops after this and goes on in its next turn, so that shutting down is prompt."""
KEEP_MESSAGES = timedelta(days=14)


class Runner:
    def __init__(
        self,
        engine: Engine,
        queue: SqliteQueue,
        composer: Composer,
        channels: Channels,
        publisher: Publisher | None = None,
    ) -> None:
        self._engine, self._queue = engine, queue
        self._ahead = RenderingAhead(engine, queue, composer)
        self._worker = Worker(engine, self._ahead, channels)
        self._publisher = publisher
        self._inboxes = [_Inbox(engine, queue, policy) for policy in engine.reports.values()]
        self._stop = threading.Event()

    def run(self) -> None:
        """Until `stop`. Sends in flight are finished and recorded before this returns."""
        turns: list[Callable[[], float]] = [self._tick, self._reconcile]
        turns += [partial(self._consume, inbox) for inbox in self._inboxes]
        if self._publisher:
            turns.append(partial(self._publish, self._publisher))
        threads = [threading.Thread(target=self._repeat, args=[turn]) for turn in turns]
        for thread in threads:
            thread.start()
        for thread in threads:
            while thread.is_alive():
                thread.join(RENEW_SECONDS)
                _guarded(self._renew)
        for inbox in self._inboxes:
            inbox.give_back()

    def stop(self) -> None:
        self._worker.stop()
        self._stop.set()

    def _repeat(self, turn: Callable[[], float]) -> None:
        while not self._stop.wait(_guarded(turn)):
            pass

    def _tick(self) -> float:
        deadline = self._engine.clock.now() + CHORE_TIME
        tick(self._engine, deadline)
        return 0 if self._engine.clock.now() >= deadline else TICK_SECONDS

    def _reconcile(self) -> float:
        now = self._engine.clock.now()
        reconcile(self._engine, now + CHORE_TIME)
        if trusted := trusted_time(self._engine.store, now):
            self._queue.discard(trusted - KEEP_MESSAGES)
        return min(RECONCILE_SECONDS, self._engine.settings.lease.total_seconds())

    def _publish(self, publisher: Publisher) -> float:
        publish(self._engine, publisher, self._engine.clock.now() + CHORE_TIME)
        return TICK_SECONDS

    def _consume(self, inbox: "_Inbox") -> float:
        report, clock = inbox.policy.name, self._engine.clock
        ready_at = self._queue.next_ready(report)
        wait = (ready_at - clock.now()).total_seconds() if ready_at else math.inf
        if wait <= 0:
            self._worker.serve(report, inbox.more)
            inbox.acknowledge()
        elif wait < 2 * POLL_SECONDS:
            return min(wait, POLL_SECONDS)
        elif self._ahead.render_more(report):
            return 0
        return POLL_SECONDS

    def _renew(self) -> float:
        for inbox in self._inboxes:
            inbox.renew()
        self._engine.observer.flush()
        return RENEW_SECONDS


def _guarded(turn: Callable[[], float]) -> float:
    """Take one turn, and return how long to wait for the next. A failure ends only the turn."""
    try:
        return turn()
    except Exception:
        log.exception("A step failed and will run again.", extra={"action": "error"})
        return TICK_SECONDS


class _Inbox:
    """The messages of one report that this process holds."""

    def __init__(self, engine: Engine, queue: SqliteQueue, policy: Policy) -> None:
        self._clock, self._queue, self.policy = engine.clock, queue, policy
        self._jobs_left: dict[int, int] = {}
        self._finished: list[int] = []

    def more(self) -> list[Job]:
        self.acknowledge()
        # One process at a time calls a data source, so that its cap holds for the machine.
        packs = self._queue.take(self.policy.name, self._clock.now(), alone=self.policy.has_source)
        jobs = []
        for id, pack in packs.items():
            self._jobs_left[id] = self._jobs_left.get(id, 0) + len(pack.keys)
            done = partial(self._done, id)
            jobs += [Job(key, done) for key in pack.keys]
        return jobs

    def acknowledge(self) -> None:
        finished, self._finished = self._finished, []
        self._queue.acknowledge(finished)

    def renew(self) -> None:
        self._queue.hold(list(self._jobs_left), self._clock.now() + HOLD_FOR)

    def give_back(self) -> None:
        self._queue.hold(list(self._jobs_left), self._clock.now())

    def _done(self, id: int, ok: bool) -> None:
        """A message with a failed job is no longer renewed, and so comes again."""
        left = self._jobs_left.pop(id, 0)
        if ok and left > 1:
            self._jobs_left[id] = left - 1
        elif ok and left == 1:
            self._finished.append(id)
