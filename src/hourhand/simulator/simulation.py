"""The real dispatch code on a virtual clock, with the cadence of a deployed stack."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from typing import Literal

from hourhand.clock import EPOCH, VirtualClock
from hourhand.dispatch.engine import Engine
from hourhand.dispatch.reconcile import reconcile
from hourhand.dispatch.tick import tick
from hourhand.dispatch.worker import NO_DEADLINE, Worker
from hourhand.local.queue import SqliteQueue
from hourhand.local.store import SqliteStore
from hourhand.model import (
    Answer,
    Delivery,
    DeliveryKey,
    Lane,
    Message,
    Outcome,
    Policy,
    Quota,
    Settings,
    Subscription,
)
from hourhand.observers import Observers
from hourhand.ports import Channels, Composer, Store

Part = Literal["all", "tick", "workers"]

TICK_EVERY = timedelta(minutes=1)
RECONCILE_EVERY = timedelta(minutes=5)
WORKER_TIME = timedelta(seconds=5)
FAR_AHEAD = timedelta(days=36500)


class Provider:
    """Stands in for every channel: answers as told, and counts the copies that it takes."""

    def __init__(self, clock: VirtualClock) -> None:
        self._clock = clock
        self._answer, self._until = Answer.ACCEPTED, EPOCH
        self.received: Counter[DeliveryKey] = Counter()

    def answers(self, answer: Answer, until: datetime) -> None:
        self._answer, self._until = answer, until

    def send(self, message: Message) -> Outcome:
        answer = self._answer if self._clock.now() < self._until else Answer.ACCEPTED
        if answer in (Answer.ACCEPTED, Answer.UNKNOWN):
            self.received[message.key] += 1
        return Outcome(answer)

    def quota(self) -> Quota:
        return Quota()


class BlankComposer:
    def compose(self, subscription: Subscription, delivery: Delivery) -> Message:
        return Message(key=delivery.key, to=subscription.to, body=b"")


class MemoryArtifacts:
    def __init__(self) -> None:
        self._kept: dict[DeliveryKey, tuple[bytes, datetime]] = {}

    def put(self, key: DeliveryKey, body: bytes, expires_at: datetime) -> None:
        self._kept[key] = body, expires_at

    def get(self, key: DeliveryKey, now: datetime) -> bytes | None:
        body, expires_at = self._kept.get(key, (None, now))
        return body if expires_at > now else None

    def erase(self, account: str) -> None:
        self._kept = {key: kept for key, kept in self._kept.items() if key.account != account}

    def purge(self, now: datetime) -> None:
        self._kept = {key: kept for key, kept in self._kept.items() if kept[1] > now}


class _WholeHistory(SqliteStore):
    def purge(self, now: datetime) -> None:
        """A simulation shows every delivery, however long it runs."""


def virtual_engine(
    start: datetime,
    reports: Mapping[str, Policy],
    store: Store | None = None,
    settings: Settings = Settings(),  # noqa: B008 (immutable)
) -> Engine:
    """An engine that lives in memory, but for `store` if one is given."""
    memory = _WholeHistory(":memory:")
    engine = Engine(
        store=store or memory,
        queue=SqliteQueue(memory.database),
        clock=VirtualClock(start),
        observer=Observers(),
        artifacts=MemoryArtifacts(),
        reports=reports,
        settings=settings,
        hash_key=lambda: b"simulation",
    )
    engine.random.seed(0)
    return engine


class Simulation:
    """Jumps an engine with a virtual clock and an SQLite queue from one chore to the next."""

    def __init__(
        self, engine: Engine, composer: Composer | None = None, channels: Channels | None = None
    ) -> None:
        assert isinstance(engine.clock, VirtualClock)
        assert isinstance(engine.queue, SqliteQueue)
        self.engine, self.clock, self.queue = engine, engine.clock, engine.queue
        self.provider = Provider(self.clock)
        channels = channels or {"email": self.provider, "webhook": self.provider}
        self.worker = Worker(engine, composer or BlankComposer(), channels, spawn=lambda run: run())
        now = self.clock.now()
        self._free_from = {"tick": now, "reconcile": now, "workers": now}

    def outage(self, until: datetime, part: Part = "all") -> None:
        for name in self._free_from if part == "all" else [part]:
            self._free_from[name] = max(self._free_from[name], until)

    def lose_queue(self) -> None:
        self.queue.discard(NO_DEADLINE)

    def run_until(self, end: datetime) -> None:
        """Do all that comes before `end`."""
        while True:
            at, part = min(self._turns(), default=(end, ""))
            self.clock.advance_to(min(at, end))
            if at >= end:
                return
            if part == "workers":
                self._work()
            else:
                (tick if part == "tick" else reconcile)(self.engine, at + TICK_EVERY)
                self._free_from[part] = at + timedelta(seconds=1)

    def _turns(self) -> Iterator[tuple[datetime, str]]:
        """When each part next has something to do."""
        engine, now = self.engine, self.clock.now()
        free = {part: max(at, now) for part, at in self._free_from.items()}
        ready = {report: self.queue.next_ready(report) for report in engine.reports}
        if jobs := [at for at in ready.values() if at]:
            yield max(min(jobs), free["workers"]), "workers"
        coming = [*self._checkpoints(), *self._wakes(Lane.WAITING, engine.reports)]
        if coming:
            near = min(coming) - engine.settings.look_ahead
            yield _on_the(TICK_EVERY, max(near, free["tick"])), "tick"
            if free["tick"] > max(near, now) + TICK_EVERY:
                yield _on_the(RECONCILE_EVERY, max(near, free["reconcile"])), "reconcile"
        idle = [report for report, at in ready.items() if at is None or at > now]
        if queued := list(self._wakes(Lane.QUEUED, idle)):
            lost = min(queued) + engine.settings.lease
            yield _on_the(RECONCILE_EVERY, max(lost, free["reconcile"])), "reconcile"

    def _checkpoints(self) -> Iterator[datetime]:
        store, until = self.engine.store, self.clock.now() + FAR_AHEAD
        for shard in range(store.shards):
            first = store.due(shard, until, None, 1).items
            yield from (each.next_due_at for each in first if each.next_due_at)

    def _wakes(self, lane: Lane, reports: Iterable[str]) -> list[datetime]:
        store, until = self.engine.store, self.clock.now() + FAR_AHEAD
        keys = [
            key
            for report in reports
            for shard in range(store.shards)
            for key in store.lane(lane, report, shard, until, None, 1).items
        ]
        return [row.wake_at for row in store.deliveries.get(keys).values()]

    def _work(self) -> None:
        for report in self.engine.reports:
            now = self.clock.now()
            packs = self.queue.take(report, now)
            keys = [key for pack in packs.values() for key in pack.keys]
            if keys and self.worker.deliver(report, keys, now + WORKER_TIME):
                raise RuntimeError(f"A job of {report!r} failed in the simulation; see the log.")
            self.queue.acknowledge(packs)


def _on_the(period: timedelta, earliest: datetime) -> datetime:
    return earliest + (EPOCH - earliest) % period
