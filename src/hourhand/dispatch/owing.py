"""What a subscription still owes: its occurrences that have no row, and its rows that are to go."""

from collections.abc import Iterator

from hourhand.calendar import Occurrence, Schedule
from hourhand.model import Cursor, Delivery, Origin, Reason, State, Subscription


def owed_occurrences(schedule: Schedule, subscription: Subscription) -> Iterator[Occurrence]:
    """What the subscription has yet to stage: what an edit left owing, then from the cursor on."""
    for anchor, local_time in subscription.owed:
        yield from (each for each in schedule.for_anchor(anchor) if each.local_time == local_time)
    if subscription.cursor:
        yield from schedule.resume(*subscription.cursor)


def position(occurrence: Occurrence) -> Cursor:
    return Cursor(occurrence.anchor, occurrence.local_time)


def is_unstaged(subscription: Subscription, occurrence: Occurrence) -> bool:
    """Whether `owed_occurrences` would come to it."""
    place, cursor = position(occurrence), subscription.cursor
    return place in subscription.owed or (cursor is not None and place >= cursor)


def is_owed(row: Delivery) -> bool:
    """The schedule asked for it, and nothing has come of it yet."""
    return row.open and row.origin is Origin.SCHEDULE


def has_had_its_turn(row: Delivery) -> bool:
    """Whether its date and slot are used up, whatever the schedule becomes."""
    return not row.open and not replaceable(row, row.revision + 1)


def replaceable(row: Delivery, revision: int) -> bool:
    """Only a row that no worker holds or has finished gives way, and only to a newer revision."""
    return (
        row.state in (State.PENDING, State.CANCELLED)
        and row.revision < revision
        and row.origin is Origin.SCHEDULE
        and row.reason is not Reason.OPERATOR
    )
