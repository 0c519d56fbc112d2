"""What is due and has not gone out, and why. Health and the `OldestOpen` metric both read this.

A lane is in the order of its rows' next tries, which says nothing of how late they are. So every
row is read, up to the limit in `counts`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from hourhand.dispatch.counts import Count, lane_keys, per_shard
from hourhand.dispatch.stage import LOOK_AGAIN
from hourhand.dispatch.writes import read_apart
from hourhand.model import Delivery, Lane, Reason, State, Subscription
from hourhand.ports import Queue, Store

PICK_UP_WITHIN = timedelta(minutes=1)
"""A live tick or worker has met what is due by then, and a passing fault has passed."""
DETAILS_PER_REASON = 3
REFUSED_TO_COMPARE = 100
"""More subscriptions than this are taken to have more than one address."""


class Stage(StrEnum):
    """Where a delivery is that has no reason of its own to be late."""

    NOT_STAGED = "not_staged"
    QUEUED = "queued"
    NO_WORKER = "no_worker"
    IN_PROGRESS = "in_progress"


class Cause(Struct, frozen=True):
    """Overdue deliveries that wait for one thing."""

    reason: str
    """Their own reason, or else `not_staged`, `queued`, `no_worker` or `in_progress`."""
    detail: str
    """The provider's or the source's words. Empty for none, or for many different ones."""
    count: int
    since: datetime
    """When the first of them began to fail or, if none has failed, came due."""


class Checkpoints(NamedTuple):
    """The head of the due index."""

    unstaged: dict[str, list[datetime]]
    """By report, when each overdue subscription came due."""
    more_unstaged: bool
    oldest: timedelta
    set_aside: Count


class Survey(NamedTuple):
    """One report's open deliveries."""

    overdue: Count
    oldest: timedelta
    """Leaves out a lone refused address, which may wait for days through no fault of ours."""
    causes: list[Cause]
    """The commonest first."""
    lone_refusal: bool
    """Some wait as `rejected`, and all of those are for one address."""
    backlog: Count
    waiting: Count


class _Late(NamedTuple):
    reason: str
    detail: str
    late_from: datetime
    since: datetime


class _Head(NamedTuple):
    rows: list[Delivery]
    cut_at: datetime | None
    """Rows with a later `wake_at` than this may have been left unread."""


def checkpoints(store: Store, look_ahead: timedelta, now: datetime) -> Checkpoints:
    """One that is set aside is looked at again within the hour, so it stays near the head."""
    until, most = now + look_ahead + LOOK_AGAIN[1], per_shard(store)
    pages = store.each_shard(lambda shard: store.due(shard, until, None, most))
    found = [each for page in pages for each in page.items]

    def due_at(subscription: Subscription) -> datetime:
        return subscription.next_due_at or now

    unstaged = defaultdict(list)
    for each in found:
        if due_at(each) < now and not each.problem:
            unstaged[each.key.report].append(due_at(each))
    return Checkpoints(
        unstaged=dict(unstaged),
        more_unstaged=any(p.next and p.items and due_at(p.items[-1]) < now for p in pages),
        oldest=now - min([now, *map(due_at, found)]),
        set_aside=Count(sum(bool(each.problem) for each in found), any(p.next for p in pages)),
    )


def survey(
    store: Store, queue: Queue, report: str, now: datetime, due: Checkpoints | None = None
) -> Survey:
    """With `due`, what no tick has staged counts too."""
    queued, waiting = (_head(store, lane, report, now) for lane in (Lane.QUEUED, Lane.WAITING))
    # The index only gives hints, and can list a row in both lanes.
    rows = list({row.key: row for row in (*queued.rows, *waiting.rows) if row.open}.values())
    ready = [row for row in rows if row.lane is Lane.QUEUED and row.wake_at <= now]
    unattended = _unattended(store, queue, report, ready, now)
    late = [_late(row, unattended, now) for row in rows if row.late_from < now]
    unstaged = due.unstaged.get(report, []) if due else []
    late += [_Late(Stage.NOT_STAGED, "", at, at) for at in unstaged]

    lone = _one_address(store, [row for row in rows if _refused(row)])
    counted = (each.late_from for each in late if not (lone and each.reason == Reason.REJECTED))
    more_ready = queued.cut_at is not None and queued.cut_at <= now
    more_waiting = waiting.cut_at is not None
    more_unstaged = bool(due and unstaged and due.more_unstaged)
    # The tick gives a retry its job ahead of time, so one that waits may be in either lane.
    put_off = sum(
        row.lane is Lane.WAITING or bool(row.reason and row.wake_at > now) for row in rows
    )
    return Survey(
        overdue=Count(len(late), more_ready or more_waiting or more_unstaged),
        oldest=now - min(counted, default=now),
        causes=sorted(_causes(late), key=lambda cause: -cause.count),
        lone_refusal=lone,
        backlog=Count(len(ready), more_ready),
        waiting=Count(put_off, more_waiting),
    )


def _head(store: Store, lane: Lane, report: str, now: datetime) -> _Head:
    pages = lane_keys(store, lane, report)
    rows = read_apart(store.deliveries, [key for page in pages for key in page.items]).found
    lasts = [rows.get(page.items[-1]) if page.items else None for page in pages if page.next]
    cut_at = min((row.wake_at if row else now for row in lasts), default=None)
    return _Head(list(rows.values()), cut_at)


def _unattended(
    store: Store, queue: Queue, report: str, ready: Sequence[Delivery], now: datetime
) -> bool:
    """Whether jobs have stood ready while no worker holds any.

    Age alone cannot tell, since a paced backlog is as old. But a worker holds or has hidden its
    messages. It holds none for an instant between two batches, so this looks twice, and between
    the looks sees whether the oldest row has moved.
    """
    oldest = min(ready, key=lambda row: row.wake_at, default=None)
    if oldest is None or now - oldest.wake_at <= PICK_UP_WITHIN:
        return False
    return (
        not queue.backlog(report, now).in_flight
        and read_apart(store.deliveries, [oldest.key]).found.get(oldest.key) == oldest
        and not queue.backlog(report, now).in_flight
    )


def _refused(row: Delivery) -> bool:
    return row.reason is Reason.REJECTED or (row.reason is None and row.refused_since is not None)


def _late(row: Delivery, unattended: bool, now: datetime) -> _Late:
    if _refused(row):
        return _Late(Reason.REJECTED, row.detail, row.late_from, row.refused_since or row.late_from)
    if unattended and row.lane is Lane.QUEUED and row.wake_at <= now:
        return _Late(Stage.NO_WORKER, "", row.late_from, row.late_from)
    if row.reason:
        return _Late(row.reason, row.detail, row.late_from, row.failing_since or row.late_from)
    stage = Stage.QUEUED if row.state is State.PENDING else Stage.IN_PROGRESS
    return _Late(stage, "", row.late_from, row.late_from)


def _one_address(store: Store, refused: Iterable[Delivery]) -> bool:
    """A row holds no address, and several subscriptions may share one."""
    keys = list({row.key.subscription for row in refused})
    if len(keys) <= 1 or len(keys) > REFUSED_TO_COMPARE:
        return len(keys) == 1
    found = read_apart(store.subscriptions, keys).found.values()
    return len({each.to.lower() for each in found if each.to}) <= 1


def _causes(late: Iterable[_Late]) -> Iterator[Cause]:
    """Replies may each carry an id of their own, so only a reason's commonest details are kept."""
    groups: dict[str, dict[str, list[datetime]]] = defaultdict(lambda: defaultdict(list))
    for each in late:
        groups[each.reason][each.detail].append(each.since)
    for reason, by_detail in sorted(groups.items()):
        ranked = sorted(filter(None, by_detail), key=lambda text: (-len(by_detail[text]), text))
        for detail in ranked[DETAILS_PER_REASON:]:
            by_detail[""] += by_detail.pop(detail)
        for detail, instants in sorted(by_detail.items()):
            yield Cause(str(reason), detail, len(instants), min(instants))
