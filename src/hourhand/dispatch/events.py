"""News for the team's backend, kept in the store until it has been published."""

import hashlib
import heapq
import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from hourhand.dispatch.engine import Engine
from hourhand.dispatch.leaps import SKEW
from hourhand.dispatch.writes import pages, update
from hourhand.model import Answer, Delivery, Event, Note, NoteKey, State, Subscription, changed
from hourhand.ports import Publisher, Store

log = logging.getLogger(__name__)

KIND = "event"
KEEP = timedelta(days=14)
PAGE = 1000
MOST_IN_A_ROUND = 5000
GIVE_UP_AFTER = 5
"""Tries in a row that find a destination down, and so end its round. Refusals end nothing."""
FIRST_RETRY = timedelta(seconds=15)
LONGEST_RETRY = timedelta(minutes=15)


class _Failure(msgspec.Struct, frozen=True):
    count: int
    again_at: datetime
    detail: str

    def holds_back(self, now: datetime) -> bool:
        """A longer wait than any back-off was set by a clock that was ahead."""
        return now < self.again_at <= now + LONGEST_RETRY + SKEW


class _Filed(Event, frozen=True):
    """An event's note: the event, and how it has fared at each destination."""

    taken_by: frozenset[str] = frozenset()
    failures: dict[str, _Failure] = {}  # noqa: RUF012 (msgspec copies it)

    def failed(self, name: str) -> int:
        return self.failures[name].count if name in self.failures else 0


class Unpublished(NamedTuple):
    number: int
    more: bool
    oldest: timedelta
    failures: Counter[str]
    """Events by the destination and the words of their latest failure there."""


def announce(engine: Engine, type: str, cause: object, at: datetime, data: dict[str, Any]) -> None:
    """File an event. One cause always gives one id, so announcing it again is harmless."""
    if not engine.settings.publishes_events:
        return
    event_id = hashlib.sha256(f"{type} {cause}".encode()).hexdigest()[:32]
    value = msgspec.to_builtins(Event(event_id, type, at, data))
    note = Note(key=NoteKey(KIND, event_id), value=value, expires_at=at + KEEP)
    engine.store.notes.swap([(None, note)])


def announce_subscription(
    engine: Engine, type: str, subscription: Subscription, **data: Any
) -> None:
    data = {**subscription.key._asdict(), "revision": subscription.revision, **data}
    cause = (*subscription.key, subscription.revision)
    announce(engine, f"subscription.{type}", cause, subscription.changed_at, data)


def announce_failure(engine: Engine, row: Delivery) -> None:
    if row.state is State.FAILED and row.settled_at:
        data = {
            **row.key._asdict(),
            "key": row.key.text,
            "reason": row.reason,
            "detail": row.detail,
        }
        announce(engine, "delivery.failed", (row.key.text, row.settled_at), row.settled_at, data)


def recorded(engine: Engine, row: Delivery) -> None:
    """Tell everyone who follows deliveries that one was settled or put off."""
    engine.observer.recorded(row)
    announce_failure(engine, row)


def publish(
    engine: Engine, publisher: Publisher, deadline: datetime, others: Collection[str] = ()
) -> None:
    """One round for one destination. An event is kept until the `others`, by name, have it too.

    Rounds for different destinations may run side by side.
    """
    failures: Counter[str] = Counter()
    unanswered = 0
    for note, filed in _next_round(engine, publisher.name, others, deadline):
        if unanswered >= GIVE_UP_AFTER or engine.clock.now() >= deadline:
            break
        if publisher.name not in filed.taken_by:
            outcome = publisher.publish(Event(filed.id, filed.type, filed.occurred_at, filed.data))
            unanswered = unanswered + 1 if outcome.answer is Answer.DOWN else 0
            if outcome.answer is not Answer.ACCEPTED:
                failures[outcome.detail] += 1
                _back_off(engine, note.key, publisher.name, outcome.detail)
                continue
        _taken(engine.store, note, publisher.name, others)
    for detail, count in failures.items():
        extra = {"action": "publish_failed"}
        log.warning("%s did not take %d events: %s.", publisher.name, count, detail, extra=extra)


def any_filed(store: Store) -> bool:
    return any(pages(partial(store.notes.page, KIND, limit=1)))


def unpublished(store: Store, now: datetime, limit: int) -> Unpublished:
    """Reads at most `limit` events, and one more to tell whether that was all."""
    found = [filed for _, filed in islice(_filed(store, now), limit + 1)]
    failures = Counter(
        f"{name}: {failure.detail}" for filed in found for name, failure in filed.failures.items()
    )
    oldest = min((filed.occurred_at for filed in found), default=now)
    return Unpublished(min(len(found), limit), len(found) > limit, now - oldest, failures)


def _filed(store: Store, now: datetime) -> Iterator[tuple[Note, _Filed]]:
    for page in pages(partial(store.notes.page, KIND, limit=PAGE)):
        for note in page:
            # An expired note can stay readable for days.
            if note.expires_at is None or note.expires_at > now:
                try:
                    yield note, msgspec.convert(note.value, _Filed)
                except msgspec.ValidationError:
                    extra = {"action": "event_unreadable"}
                    log.warning("Event %s cannot be read.", note.key.name, extra=extra)


def _next_round(
    engine: Engine, name: str, others: Collection[str], deadline: datetime
) -> list[tuple[Note, _Filed]]:
    """Those with the fewest failures first, so that no retry comes before a first try."""
    now = engine.clock.now()
    stop_reading = now + (deadline - now) / 2

    def ready() -> Iterator[tuple[Note, _Filed]]:
        for note, filed in _filed(engine.store, now):
            if engine.clock.now() > stop_reading:
                return
            failure = filed.failures.get(name)
            if name in filed.taken_by:
                # Left by a crash, or by a destination that has since been removed.
                if filed.taken_by.issuperset(others):
                    yield note, filed
            elif failure is None or not failure.holds_back(now):
                yield note, filed

    return heapq.nsmallest(
        MOST_IN_A_ROUND, ready(), key=lambda each: (each[1].failed(name), each[1].occurred_at)
    )


def _back_off(engine: Engine, key: NoteKey, name: str, detail: str) -> None:
    def failed(filed: _Filed) -> _Filed:
        count = filed.failed(name) + 1
        again_at = engine.clock.now() + min(FIRST_RETRY * 2 ** min(count - 1, 10), LONGEST_RETRY)
        return replace(filed, failures={**filed.failures, name: _Failure(count, again_at, detail)})

    _amend(engine.store, key, failed)


def _taken(store: Store, note: Note, name: str, others: Collection[str]) -> None:
    def taken(filed: _Filed) -> _Filed:
        failures = {other: each for other, each in filed.failures.items() if other != name}
        return replace(filed, taken_by=filed.taken_by | {name}, failures=failures)

    if others:
        current = _amend(store, note.key, taken)
        if current is None or not set(current.value["taken_by"]).issuperset(others):
            return
        note = current
    store.notes.remove([note])


def _amend(store: Store, key: NoteKey, change: Callable[[_Filed], _Filed]) -> Note | None:
    """An event that was erased meanwhile stays erased."""

    def amended(old: Note | None) -> Note | None:
        if old is None:
            return None
        filed = change(msgspec.convert(old.value, _Filed))
        return changed(old, value=msgspec.json.decode(msgspec.json.encode(filed)))

    return update(store.notes, key, amended)
