"""Audit: does every occurrence that came due have a row in the ledger?"""

from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime
from enum import StrEnum
from functools import partial

from msgspec import Struct

from hourhand.calendar import Occurrence, Schedule
from hourhand.dispatch.engine import Engine
from hourhand.errors import HourhandError, UnreadableError
from hourhand.model import State, Subscription, SubscriptionKey
from hourhand.ports import Store
from hourhand.records.unreadable import unreadable_records
from hourhand.service.deliveries.calendars import (
    Absence,
    Span,
    Twins,
    absence,
    occurrences_in,
    paired,
    subscriptions_page,
)
from hourhand.service.deliveries.finding import Selection
from hourhand.service.tokens import every_step


class Unjudged(StrEnum):
    """Why some of a subscription's dates could not be judged."""

    INACTIVE = "inactive"
    BEFORE_CHANGE = "before_change"
    BEFORE_CUTOFF = "before_cutoff"
    PAST_RETENTION = "past_retention"


class Finding(Struct, frozen=True):
    kind: Absence
    """`hole`, `not_staged`, or `set_aside`, which is about a whole subscription and has no date."""
    account: str
    report: str
    label: str
    local_date: date | None = None
    slot: int | None = None
    due_at: datetime | None = None
    detail: str | None = None


class Audit(Struct):
    """What one step found. Go on until `next` is None."""

    findings: list[Finding] = []
    subscriptions: int = 0
    recorded: dict[State, int] = {}
    """Occurrences that have a row, by its state."""
    unjudged: dict[Unjudged, int] = {}
    """Counts subscriptions."""
    next: str | None = None


def audit(engine: Engine, selection: Selection) -> Iterator[Audit]:
    """Every step. Of the selection, the account, report, label and dates count."""
    return every_step(partial(step, engine, selection))


def step(engine: Engine, selection: Selection, after: str | None = None) -> Audit:
    span = Span.of(engine, selection)
    subscriptions, following = subscriptions_page(engine, selection, span, after)
    findings: list[Finding] = []
    states: Counter[State] = Counter()
    unjudged: set[tuple[Unjudged, object]] = set()

    def owed(subscription: Subscription) -> Iterator[tuple[Subscription, Occurrence]]:
        if not subscription.active:
            unjudged.add((Unjudged.INACTIVE, subscription.key))
            return
        if min(selection.first or span.first, span.last) < span.horizon.date():
            unjudged.add((Unjudged.PAST_RETENTION, subscription.key))
        problem = subscription.problem
        try:
            for each in occurrences_in(Schedule.load(subscription.schedule), span):
                if each.due_at >= span.horizon:
                    yield subscription, each
                else:
                    unjudged.add((Unjudged.PAST_RETENTION, subscription.key))
        except HourhandError as error:
            problem = problem or str(error)
        if problem:
            findings.append(Finding(Absence.SET_ASIDE, *subscription.key, detail=problem))

    twins = Twins(engine, span.first)
    due = (each for subscription in subscriptions for each in owed(subscription))
    for subscription, occurrence, key, row in paired(engine, due):
        why = None if row else absence(engine, subscription, occurrence)
        if why in (Absence.HOLE, Absence.NOT_STAGED):
            try:
                row = twins.of(subscription, occurrence)
            except UnreadableError:
                continue  # Its row may be the unreadable one, which is a finding of its own.
        if row:
            states[row.state] += 1
        elif why is Absence.HOLE or why is Absence.NOT_STAGED:
            findings.append(Finding(why, *key[:5], occurrence.due_at))
        elif why is Absence.BEFORE_CHANGE or why is Absence.BEFORE_CUTOFF:
            unjudged.add((Unjudged(why), subscription.key))
    if following is None:
        findings += _unreadable(engine.store, selection)
    causes = Counter(cause for cause, _ in unjudged)
    return Audit(findings, len(subscriptions), dict(states), dict(causes), following)


def _unreadable(store: Store, selection: Selection) -> Iterator[Finding]:
    """The walk has met them by its last step."""
    for each in unreadable_records(store):
        if each.table != "notes" and selection.includes(owner := SubscriptionKey(*each.key[:3])):
            yield Finding(Absence.SET_ASIDE, *owner, detail=f"Cannot be read: {each}.")
