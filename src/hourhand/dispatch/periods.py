"""The chain of a subscription's periods: each starts at the last end, which staging moves on.

Staging cannot know what will become of the rows around an edit, since a worker may be sending one
that the edit is about to cancel. So for a while after an edit the periods that it gives are in
doubt, and `align` checks them against the ledger before they are sent.
"""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta

from msgspec.structs import replace

from hourhand.calendar import Bounds, Occurrence, PeriodKind, Schedule, load_zone
from hourhand.calendar.periods import unit_before
from hourhand.calendar.zones import start_of_day
from hourhand.errors import HourhandError
from hourhand.model import Delivery, Origin, Reason, State, Subscription, SubscriptionKey
from hourhand.ports import Store
from hourhand.records.writes import readable_ledger

DOUBT = timedelta(days=2)
"""A row from before an edit ends within this time of it, whichever zone the edit chose."""
FOLD_AFTER = timedelta(days=2)
"""How long the last end may lag behind the ledger. The shortest retention is over twice this."""


class Chain:
    """Gives rows their periods, in the order of staging."""

    def __init__(self, subscription: Subscription) -> None:
        self._subscription = subscription
        self._end, self._floor = subscription.period_end_at, subscription.period_floor_at
        self._restart, self._doubt = subscription.periods_restart, subscription.doubt_until

    def add(self, schedule: Schedule, kind: PeriodKind, row: Delivery) -> Delivery:
        day, start_at = row.key.local_date, self._end
        if self._restart or start_at is None:
            start_at = self._floor = self._first_start(schedule, kind, row)
        if kind == "since_last_sent":
            self._end, self._restart = start_at, False
            # The last end lags behind digests, in case the report's `period` is changed.
            self._doubt = latest(self._doubt, row.due_at)
            return replace(row, period_kind=kind, period_end_at=row.due_at)
        period = unit_before(kind, day, schedule.tzinfo) or Bounds.raised(
            start_at, schedule.period_end(kind, day, row.due_at)
        )
        self._restart = False
        self._end = start_at if row.state is State.CANCELLED else max(start_at, period.end_at)
        return with_period(row, period, kind)

    def skip(self, kind: PeriodKind) -> None:
        """An occurrence too old to get a row keeps its period, unless a digest is to cover it."""
        self._restart |= kind != "since_last_sent"

    def onto(self, subscription: Subscription) -> Subscription:
        return replace(
            subscription,
            period_end_at=self._end,
            period_floor_at=self._floor,
            periods_restart=self._restart,
            doubt_until=self._doubt,
        )

    def _first_start(self, schedule: Schedule, kind: PeriodKind, row: Delivery) -> datetime:
        day, due_at = row.key.local_date, row.due_at
        if not self._restart and (end := _format_1_end(self._subscription, day, due_at)):
            return end
        usual = schedule.usual_period(kind, day, due_at).start_at
        return max(usual, self._end or usual)


def with_period(row: Delivery, period: Bounds, kind: PeriodKind | None = None) -> Delivery:
    return replace(
        row,
        period_kind=kind or row.period_kind,
        period_start_at=period.start_at,
        period_end_at=period.end_at,
    )


def period_to_send(schedule: Schedule, row: Delivery) -> Delivery:
    """The row with a period, where format 1 gave it none or the recipient's zone has changed."""
    day, period = row.key.local_date, row.period
    if row.is_digest or (period and (row.unanswered or row.key.request)):
        return row
    if row.origin is Origin.SCHEDULE and (
        unit := unit_before(row.period_kind, day, schedule.tzinfo)
    ):
        return with_period(row, unit)
    return row if period else with_period(row, Bounds(*schedule.period(day)[2:]))


def with_usual_period(schedule: Schedule, kind: PeriodKind, row: Delivery) -> Delivery:
    """For a backfill of an occurrence that never had a period, or gave it up."""
    if row.is_digest or (row.period and not row.period.empty):
        return row
    if kind == "since_last_sent":
        return replace(row, period_kind=kind, period_start_at=None, period_end_at=row.due_at)
    return with_period(row, schedule.usual_period(kind, row.key.local_date, row.due_at), kind)


def period_kept(old: Delivery, new: Delivery) -> Delivery:
    """A row that is staged again keeps a period that may have arrived, or that later ones skirt."""
    overtaken = old.open and new.period is not None and new.period.empty
    if old.period and (old.unanswered or overtaken):
        return replace(with_period(new, old.period, old.period_kind), unanswered=old.unanswered)
    return new


def covered(row: Delivery) -> Bounds | None:
    """The time that a row keeps all others out of."""
    if row.key.request:
        return None
    if row.is_digest:
        counts = row.state in (State.SENT, State.UNKNOWN) or row.reason is Reason.NOTHING_TO_SAY
    else:
        counts = row.state is not State.CANCELLED or row.reason is Reason.OPERATOR
    if not (counts or row.unanswered):
        return None
    if period := row.period:
        return period
    end_at = start_of_day(load_zone(row.zone), row.key.local_date)  # As in format 1.
    return Bounds(end_at, end_at)


def may_be_settled(row: Delivery, now: datetime) -> bool:
    """An operator may yet say that an unknown digest failed, so the ledger answers while it can."""
    lasts = row.expires_at is not None and row.expires_at > now + 2 * FOLD_AFTER
    return row.is_digest and row.state is State.UNKNOWN and lasts


def settled_end(rows: Iterable[Delivery], now: datetime) -> datetime | None:
    """Where the periods of these settled rows end. Mail that a wrong clock sent is left out."""
    rows = (row for row in rows if not (row.open or may_be_settled(row, now)))
    periods = (covered(row) for row in rows if row.due_at <= now + DOUBT)
    return max((period.end_at for period in periods if period), default=None)


def rebased(
    subscription: Subscription, cursor: Occurrence | None, rows: list[Delivery], now: datetime
) -> Subscription:
    """With the last end taken back from the rows that are still to go, as an edit needs it.

    `rows` are the latest of its ledger, and `cursor` is the first occurrence not yet staged.
    """
    rows = [row for row in rows if not row.key.request]
    floor, end = subscription.period_floor_at, settled_end(rows, now)
    if end is None:
        staged = subscription.period_end_at
        if staged is None and cursor and not subscription.periods_restart:
            staged = _format_1_end(subscription, cursor.local_date, cursor.due_at)
        end = earliest(staged, *(_start(subscription, row) for row in rows))
    lowest = earliest(end, *(_start(subscription, row) for row in rows if row.open))
    return replace(
        subscription,
        period_end_at=latest(end, floor),
        period_floor_at=latest(lowest, floor),
        periods_restart=subscription.periods_restart or end is None,
        doubt_until=now + DOUBT,
    )


def handed_on(old: Subscription, new: Subscription) -> Subscription:
    """`new` with the chain that follows from `old`, which has been `rebased`."""
    restart = old.periods_restart or not old.active
    end, floor = old.period_end_at, old.period_floor_at
    if end and new.last_sent and new.last_sent != old.last_sent:
        # Another system has sent periods since the last end.
        restart |= start_of_day(Schedule.load(new.schedule).tzinfo, new.last_sent) > end
    return replace(
        new,
        period_end_at=end,
        period_floor_at=floor,
        periods_restart=restart,
        doubt_until=old.doubt_until,
    )


def starting_at(subscription: Subscription, end: datetime | None) -> Subscription:
    """With the last end that another store reached or, with none, a first period as usual."""
    return replace(subscription, period_end_at=end, period_floor_at=end, periods_restart=not end)


def rows_from(store: Store, key: SubscriptionKey, instant: datetime | None) -> list[Delivery]:
    """The readable rows whose periods can reach past an instant. Send-nows cover nothing."""
    rows = readable_ledger(store, key, (instant - DOUBT).date() if instant else date.min)
    return [row for row in rows if not row.key.request]


def earliest(*instants: datetime | None) -> datetime | None:
    return min(filter(None, instants), default=None)


def latest(*instants: datetime | None) -> datetime | None:
    return max(filter(None, instants), default=None)


def _start(subscription: Subscription, row: Delivery) -> datetime | None:
    if row.period_end_at is None:
        with suppress(HourhandError):
            return Schedule.load(subscription.schedule).period(row.key.local_date).start_at
    return row.period_start_at


def _format_1_end(subscription: Subscription, day: date, due_at: datetime) -> datetime | None:
    """Format 1 kept no last end. Its periods ended with the day before each delivery."""
    schedule = Schedule.load(subscription.schedule)
    previous, previous_due_at = schedule.before(day, due_at)
    was_owed = previous_due_at > subscription.owes_since and schedule.on_date(previous)
    return start_of_day(schedule.tzinfo, previous) if was_owed else None
