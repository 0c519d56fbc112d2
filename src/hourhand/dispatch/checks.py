"""The tick reads a ledger to save the last end before rows expire, and to find what is finished."""

from collections.abc import Collection
from datetime import date, datetime, timedelta

from msgspec.structs import replace

from hourhand.dispatch.engine import Engine
from hourhand.dispatch.failures import rewrite
from hourhand.dispatch.periods import (
    FOLD_AFTER,
    earliest,
    latest,
    may_be_settled,
    rows_from,
    settled_end,
)
from hourhand.dispatch.watch import (
    checked_by,
    is_spent,
    removal_at,
    unfinished,
    watched,
)
from hourhand.errors import UnreadableError
from hourhand.model import Delivery, Status, Subscription, changed
from hourhand.ports import Store
from hourhand.records.leaps import trusted_time
from hourhand.records.writes import read_apart, written

AT_ONCE = 50
WHILE_OPEN = timedelta(minutes=15)
UNTIL_TRUSTED = timedelta(hours=6)
TO_OPEN_A_ROW = timedelta(minutes=15)
"""Longer than any caller of `keep_for_rows` takes to write its rows."""


def check(engine: Engine, subscriptions: list[Subscription], deadline: datetime) -> None:
    """Those whose `check_at` has come. One that is not reached, or loses its write, stays due."""
    table, until = engine.store.subscriptions, engine.clock.now() + engine.settings.look_ahead

    def is_due(subscription: Subscription) -> bool:
        return subscription.check_at is not None and subscription.check_at <= until

    due = [each.key for each in subscriptions if is_due(each)]
    for first in range(0, len(due), AT_ONCE):
        if (now := engine.clock.now()) >= deadline:
            return
        batch = filter(is_due, read_apart(table, due[first : first + AT_ONCE]).found.values())
        written(table, [(each, changed(_checked(engine, each, now))) for each in batch])


def keep_for_rows(engine: Engine, rows: Collection[Delivery]) -> None:
    """Call before opening these rows: it is not finished while they are open, and they may move
    its last end. The write also defeats a check that has just found nothing open."""
    table, now = engine.store.subscriptions, engine.clock.now()
    digests = {row.key.subscription for row in rows if row.is_digest and not row.key.request}

    def kept(old: Subscription) -> Subscription | None:
        if is_spent(old, now):
            later = replace(unfinished(old), check_at=None)
            return changed(checked_by(engine.settings, later, now + TO_OPEN_A_ROW))
        if old.key in digests and not old.deleted:
            return changed(checked_by(engine.settings, old, now + FOLD_AFTER))
        return None

    owners = read_apart(table, [row.key.subscription for row in rows]).found
    rewrite(table, [*owners.values()], kept)


def has_open_rows(store: Store, subscription: Subscription) -> bool:
    """A row that cannot be read may be open."""
    try:
        return any(row.open for row in store.ledger(subscription.key, date.min))
    except UnreadableError:
        return True


def _checked(engine: Engine, subscription: Subscription, now: datetime) -> Subscription:
    subscription = replace(subscription, check_at=None)
    if subscription.finished_at:
        return _removed_in_time(engine, subscription, now)
    subscription = _with_last_end(engine, subscription, now)
    if not is_spent(subscription, now):
        return watched(engine, subscription, now)
    if has_open_rows(engine.store, subscription):
        return checked_by(engine.settings, subscription, now + WHILE_OPEN)
    return watched(engine, replace(subscription, finished_at=now), now)


def _with_last_end(engine: Engine, subscription: Subscription, now: datetime) -> Subscription:
    stored = subscription.period_end_at
    rows = rows_from(engine.store, subscription.key, earliest(stored, now))
    unsure = any(may_be_settled(row, now) for row in rows)
    until = subscription.doubt_until
    open_rows = [row for row in rows if row.open]
    if end := settled_end(rows, now):
        # What staging gave to rows that are still to go stands.
        end = latest(end, stored if open_rows else subscription.period_floor_at)
        subscription = replace(subscription, period_end_at=end)
    if unsure or any(until and (row.period_start_at or row.due_at) <= until for row in open_rows):
        return checked_by(engine.settings, subscription, now + FOLD_AFTER)
    return subscription


def _removed_in_time(engine: Engine, subscription: Subscription, now: datetime) -> Subscription:
    """Deleted as a user would delete it. A store can take days to drop what has expired, and must
    keep an opt-out, but from here on nothing shows it and its address is gone."""
    subscription = watched(engine, subscription, now)
    when = removal_at(engine, subscription)
    if when is None or when > now:
        return subscription
    trusted = trusted_time(engine.store, now)
    if trusted is None or trusted < when:
        return checked_by(
            engine.settings, replace(subscription, check_at=None), now + UNTIL_TRUSTED
        )
    return replace(
        subscription,
        deleted=True,
        to="",
        name="",
        params={},
        chosen=(),
        paused_by_team=False,
        status=Status.ACTIVE if subscription.status is Status.PAUSED else subscription.status,
        finished_at=None,
        check_at=None,
    )
