"""Calendars laid beside the ledger: the walk that audit, backfill and explain share."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from enum import StrEnum
from itertools import islice
from typing import NamedTuple

from hourhand.calendar import Occurrence, Schedule
from hourhand.dispatch.engine import Engine
from hourhand.dispatch.replan import FURTHEST_MOVE, ZONE_SPREAD
from hourhand.dispatch.review import twins
from hourhand.dispatch.stage import horizon
from hourhand.dispatch.transitions import staged
from hourhand.errors import HourhandError
from hourhand.model import Delivery, DeliveryKey, Subscription
from hourhand.ports import Page
from hourhand.records.writes import read_apart
from hourhand.service.deliveries.finding import Selection, reports_of

READ_AT_ONCE = 1000
DATES_PER_STEP = 7000
"""Subscriptions times dates."""
DEFAULT_SPAN = timedelta(days=7)


class Absence(StrEnum):
    """Why an occurrence that has come due has no row."""

    HOLE = "hole"
    """It was owed, the cursor has passed it, and nothing recorded it."""
    NOT_STAGED = "not_staged"
    """No tick has reached it yet."""
    SET_ASIDE = "set_aside"
    SENT_ELSEWHERE = "sent_elsewhere"
    BEFORE_CHANGE = "before_change"
    """It lies before the latest create, resume or change of schedule, so may not have been owed."""
    BEFORE_CUTOFF = "before_cutoff"


class Span(NamedTuple):
    """Local dates, and within them the instants that the ledger can answer for."""

    first: date
    last: date
    horizon: datetime
    now: datetime

    @classmethod
    def of(cls, engine: Engine, selection: Selection) -> "Span":
        """With no first date, the week up to the last. Cut to what the ledger can hold."""
        now = engine.clock.now()
        floor, today = horizon(engine, now), now.date()
        earliest = floor.date() - ZONE_SPREAD
        last = min(selection.last or date.max, today + ZONE_SPREAD)
        first = selection.first or max(min(last, today), earliest) - DEFAULT_SPAN
        return cls(max(first, earliest), last, floor, now)


class Pair(NamedTuple):
    subscription: Subscription
    occurrence: Occurrence
    key: DeliveryKey
    row: Delivery | None


def subscriptions_page(
    engine: Engine, selection: Selection, span: Span, after: str | None
) -> Page[Subscription]:
    """As many as one step can take on, which is fewer over a long span."""
    reports_of(engine, selection.report)
    limit = max(1, min(READ_AT_ONCE, DATES_PER_STEP // max((span.last - span.first).days, 1)))
    items, following = engine.store.subscriptions.page(selection.account, after, limit)
    return Page([each for each in items if selection.covers(each)], following)


def occurrences_in(schedule: Schedule, span: Span) -> Iterator[Occurrence]:
    """Those on the span's dates that have come due, on either side of the horizon."""
    if span.first > span.last:
        return
    start = datetime.combine(span.first, time(), UTC) - timedelta(days=1)
    try:
        for each in schedule.occurrences(start):
            if each.due_at > span.now or each.local_date > span.last + ZONE_SPREAD:
                return
            if span.first <= each.local_date <= span.last:
                yield each
    except HourhandError:
        # Looking for the next occurrence can run past the holiday data; the span itself may not.
        schedule.on_date(min(span.last, span.now.date()))
        schedule.on_date(span.first)


def paired(engine: Engine, due: Iterable[tuple[Subscription, Occurrence]]) -> Iterator[Pair]:
    """Each occurrence with its row, read in batches. One whose row is unreadable is left out."""
    rest = iter(due)
    while batch := list(islice(rest, READ_AT_ONCE)):
        keys = [DeliveryKey(*owner.key, each.local_date, each.slot) for owner, each in batch]
        rows = read_apart(engine.store.deliveries, keys)
        for (owner, each), key in zip(batch, keys, strict=True):
            if key not in rows.unreadable:
                yield Pair(owner, each, key, rows.found.get(key))


def absence(engine: Engine, subscription: Subscription, occurrence: Occurrence) -> Absence:
    """The subscription must be active, and have been read before the ledger."""
    if subscription.last_sent and occurrence.local_date <= subscription.last_sent:
        return Absence.SENT_ELSEWHERE
    if engine.settings.cutoff and occurrence.due_at <= engine.settings.cutoff:
        return Absence.BEFORE_CUTOFF
    place, cursor = (occurrence.anchor, occurrence.local_time), subscription.cursor
    if place not in subscription.owed:
        if occurrence.due_at <= subscription.owes_since:
            return Absence.BEFORE_CHANGE
        if cursor is None or place < cursor:
            return Absence.HOLE
    return Absence.SET_ASIDE if subscription.problem else Absence.NOT_STAGED


class Twins:
    """Finds an occurrence's row under another date. Ask about one subscription after another."""

    def __init__(self, engine: Engine, first: date) -> None:
        self._store, self._since = engine.store, first - FURTHEST_MOVE
        self._owner: Subscription | None = None
        self._rows: list[Delivery] = []

    def of(self, subscription: Subscription, occurrence: Occurrence) -> Delivery | None:
        schedule = Schedule.load(subscription.schedule)
        row = staged(subscription, schedule, occurrence, occurrence.due_at)
        return self.of_row(subscription, row)

    def of_row(self, subscription: Subscription, row: Delivery) -> Delivery | None:
        if subscription is not self._owner:
            self._rows = self._store.ledger(subscription.key, self._since)
            self._owner = subscription
        with suppress(HourhandError):  # Set aside: no worker will send it either.
            return next(iter(twins(Schedule.load(subscription.schedule), row, self._rows)), None)
        return None
