"""Why an account did or did not get a report on a date, whether or not a delivery exists."""

from datetime import UTC, date, datetime, timedelta, tzinfo
from enum import StrEnum
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from hourhand.calendar import Occurrence, Schedule, parse_date
from hourhand.calendar.values import WEEKDAY_NUMBERS
from hourhand.dispatch.engine import Engine
from hourhand.dispatch.review import stopped
from hourhand.dispatch.stage import horizon
from hourhand.errors import HourhandError, Unreadable, UnreadableError
from hourhand.model import Delivery, DeliveryKey, Reason, State, Subscription, SubscriptionKey
from hourhand.records.unreadable import unreadable_of
from hourhand.records.writes import pages
from hourhand.service import deliveries
from hourhand.service.deliveries.calendars import Absence, Twins, absence
from hourhand.service.deliveries.finding import Selection
from hourhand.service.deliveries.timeline import (
    Moment,
    outcome,
    remedy,
    timeline,
    wall_clock,
    zone_named,
)
from hourhand.service.health import switch
from hourhand.service.privacy import suppressions
from hourhand.service.subscriptions.drafts import parse_account
from hourhand.service.views import delivery_view
from hourhand.service.wording import REASONS, reason_text

_DAYS_AHEAD = {"yesterday": -1, "today": 0, "tomorrow": 1}
LAST_YEAR = 9000


class Verdict(StrEnum):
    """Beside these, each `Absence` is a verdict."""

    RECORDED = "recorded"
    """`delivery` has the state and the reason."""
    MOVED = "moved"
    """It has a row under another date, which is `delivery`."""
    NO_SUBSCRIPTION = "no_subscription"
    NOT_SCHEDULED = "not_scheduled"
    INACTIVE = "inactive"
    NOT_YET_DUE = "not_yet_due"
    PAST_RETENTION = "past_retention"
    UNREADABLE = "unreadable"
    """The subscription or the delivery is stored, and cannot be read."""


_STILL_TO_GO = (Verdict.NOT_YET_DUE, Absence.NOT_STAGED, Absence.SET_ASIDE)


class Explanation(Struct, frozen=True, kw_only=True):
    account: str
    report: str | None = None
    label: str = ""
    local_date: date
    slot: int | None = None
    zone: str | None = None
    verdict: Verdict | Absence
    summary: str
    remedy: str | None = None
    notes: list[str] = []
    """What else stands in its way or stood there that day: a hold, a suppression, a pause."""
    timeline: list[Moment] = []
    delivery: Delivery | None = None


def explain(
    engine: Engine, account: str, day: str | date = "today", report: str | None = None
) -> list[Explanation]:
    """One for each delivery or occurrence on the date, and for each subscription with neither.

    `day` is a date, `today`, `yesterday`, `tomorrow` or a weekday, meaning the latest one up to
    today. Words are read in each subscription's own zone.
    """
    account, now = parse_account(account), engine.clock.now()
    read = partial(engine.store.subscriptions.page, account, limit=deliveries.PAGE)
    selection = Selection(account=account, report=report)
    subscriptions = {e.key: e for page in pages(read) for e in page if selection.includes(e.key)}
    utc_date = read_day(day, now, UTC)
    near = Selection(
        account=account,
        report=report,
        first=utc_date - timedelta(days=8),
        last=utc_date + timedelta(days=8),
    )
    ledgers: dict[SubscriptionKey, list[Delivery]] = {key: [] for key in subscriptions}
    for row in deliveries.find(engine, near):
        ledgers.setdefault(row.key.subscription, []).append(row)
    holds = switch.holds(engine)
    # The reads above have listed whatever they had to leave out.
    damaged: dict[SubscriptionKey, list[Unreadable]] = {}
    for record in unreadable_of(engine.store, account):
        if selection.includes(key := SubscriptionKey(*record.key[:3])):
            damaged.setdefault(key, []).append(record)
            ledgers.setdefault(key, [])
    found = []
    for key, rows in sorted(ledgers.items()):
        case = _Case(engine, key, subscriptions.get(key), rows, day, holds)
        found += case.explanations(damaged.get(key, []))
    to = f" to {report!r}" if report else ""
    return found or [
        Explanation(
            account=account,
            report=report,
            local_date=utc_date,
            verdict=Verdict.NO_SUBSCRIPTION,
            summary=f"Account {account!r} has no subscription{to}.",
            remedy="Accounts are case-sensitive. `hourhand list` shows what there is.",
        )
    ]


def explanation_view(explanation: Explanation) -> dict[str, Any]:
    row = explanation.delivery
    return asdict(explanation) | {"delivery": row and delivery_view(row)}


def read_day(day: str | date, now: datetime, zone: tzinfo) -> date:
    today, word = now.astimezone(zone).date(), str(day).strip().lower()
    if word in _DAYS_AHEAD:
        return today + timedelta(days=_DAYS_AHEAD[word])
    if word in WEEKDAY_NUMBERS:
        return today - timedelta(days=(today.weekday() - WEEKDAY_NUMBERS[word]) % 7)
    if (found := parse_date(day, "date")).year > LAST_YEAR:
        raise HourhandError(f"date: {found} is too far ahead. Check the year.", field="date")
    return found


class _Case:
    """One subscription on one date."""

    def __init__(
        self,
        engine: Engine,
        key: SubscriptionKey,
        subscription: Subscription | None,
        rows: list[Delivery],
        day: str | date,
        holds: list[switch.Hold],
    ) -> None:
        self._engine, self._subscription, self._now = engine, subscription, engine.clock.now()
        tenant = subscription.tenant if subscription else None
        self._holds = [hold for hold in holds if hold.covers(key.report, tenant)]
        self._schedule: Schedule | None = None
        self._occurrences: tuple[Occurrence, ...] = ()
        self._problem = ""
        zone = rows[-1].zone if rows else "UTC"
        try:
            if subscription:
                self._schedule = Schedule.load(subscription.schedule)
                zone = self._schedule.zone
                self._occurrences = self._schedule.on_date(
                    read_day(day, self._now, zone_named(zone))
                )
        except HourhandError as error:
            self._problem = str(error)
        self._zone = zone_named(zone)
        self._date = read_day(day, self._now, self._zone)
        self._rows = [row for row in rows if row.key.local_date == self._date]
        self._explanation = partial(
            Explanation,
            account=key.account,
            report=key.report,
            label=key.label,
            local_date=self._date,
            zone=zone,
        )

    def explanations(self, damaged: list[Unreadable]) -> list[Explanation]:
        found = [self._recorded(row) for row in self._rows]
        slots = {row.key.slot for row in self._rows if not row.key.request}
        for record in damaged:
            if record.table == "subscriptions":
                found.append(self._unreadable("subscription", record, None))
            elif (key := DeliveryKey(*record.key)).local_date == self._date:
                found.append(self._unreadable("delivery", record, key.slot))
                slots.update([] if key.request else [key.slot])
        if subscription := self._subscription:
            missing = [each for each in self._occurrences if each.slot not in slots]
            found += [self._missing(subscription, each) for each in missing]
            if not slots and not missing:
                found.append(self._unscheduled(subscription))
            found = [replace(each, notes=self._notes(subscription, each)) for each in found]
        return found

    def _unreadable(self, what: str, record: Unreadable, slot: int | None) -> Explanation:
        summary = f"The {what}'s stored record cannot be read ({record.why}), so it is set aside."
        return self._explanation(
            slot=slot, verdict=Verdict.UNREADABLE, summary=summary, remedy=UnreadableError.REMEDY
        )

    def _remedy(self, row: Delivery) -> str | None:
        address = self._subscription and self._subscription.to
        if row.state is State.FAILED and address and suppressions.find(self._engine, address):
            return (
                "A retry would be skipped. Correct the address or `hourhand unsuppress` it, and "
                "then `hourhand retry` tries it again."
            )
        return remedy(row, self._now)

    def _recorded(self, row: Delivery, moved: bool = False) -> Explanation:
        lead = f"Business days had put it on {row.key.local_date}. " if moved else ""
        return self._explanation(
            slot=row.key.slot,
            zone=row.zone,
            verdict=Verdict.MOVED if moved else Verdict.RECORDED,
            summary=lead + outcome(row, self._now),
            remedy=self._remedy(row),
            timeline=timeline(row),
            delivery=row,
        )

    def _unscheduled(self, subscription: Subscription) -> Explanation:
        if self._problem or not self._schedule:
            summary = f"Its schedule cannot be evaluated. {self._problem}"
            return self._explanation(verdict=Absence.SET_ASIDE, summary=summary)
        summary = f"Nothing was scheduled: {self._schedule.why_not(self._date)}."
        if self._date <= subscription.owes_since.astimezone(self._zone).date():
            summary += (
                f" That is by the schedule in force since {self._at(subscription.owes_since)}."
            )
        return self._explanation(verdict=Verdict.NOT_SCHEDULED, summary=summary)

    def _missing(self, subscription: Subscription, occurrence: Occurrence) -> Explanation:
        if twin := Twins(self._engine, self._date).of(subscription, occurrence):
            return self._recorded(twin, moved=True)
        verdict, summary, advice = self._why_missing(subscription, occurrence)
        due = Moment("due", occurrence.due_at, wall_clock(occurrence.due_at, self._zone), "Due")
        return self._explanation(
            slot=occurrence.slot, verdict=verdict, summary=summary, remedy=advice, timeline=[due]
        )

    def _why_missing(
        self, subscription: Subscription, occurrence: Occurrence
    ) -> tuple[Verdict | Absence, str, str | None]:
        due = self._at(occurrence.due_at)
        if occurrence.due_at < horizon(self._engine, self._now):
            days = self._engine.settings.retention.days
            return Verdict.PAST_RETENTION, f"No record is left: the ledger keeps {days} days.", None
        why = absence(self._engine, subscription, occurrence)
        if why is Absence.SENT_ELSEWHERE:
            return why, f"Not sent from here because {REASONS[Reason.SENT_ELSEWHERE]}.", None
        if why is Absence.BEFORE_CHANGE:
            since = self._at(subscription.owes_since)
            summary = f"Not owed: the subscription was created, resumed or rescheduled at {since}."
            return why, summary, "`hourhand backfill ACCOUNT --date` sends it all the same."
        if reason := stopped(subscription):
            return Verdict.INACTIVE, f"Not sent because {REASONS[reason]}.", None
        if why is Absence.SET_ASIDE:
            summary = f"Due at {due}, but the subscription is set aside."
            return why, summary, "Mend the cause, and it catches up by itself."
        if occurrence.due_at > self._now:
            return Verdict.NOT_YET_DUE, f"Not due until {due}.", None
        if why is Absence.BEFORE_CUTOFF:
            return why, f"Not sent from here because {REASONS[Reason.BEFORE_CUTOFF]}.", None
        if why is Absence.NOT_STAGED:
            summary = f"Due at {due}, but no tick has staged it yet."
            return why, summary, "`hourhand status` shows whether ticks are running."
        return why, f"Due at {due}, and the ledger has no record.", "`hourhand backfill` sends it."

    def _notes(self, subscription: Subscription, about: Explanation) -> list[str]:
        """What began after a date says nothing about it, unless its mail is still to go."""
        row, notes = about.delivery, []
        to_go = row.open if row else about.verdict in _STILL_TO_GO

        def bears(since: datetime) -> bool:
            return to_go or since.astimezone(self._zone).date() <= self._date

        reason, changed_at = stopped(subscription), subscription.changed_at
        if reason and (bears(changed_at) or about.verdict is Verdict.INACTIVE):
            changed = self._at(changed_at)
            notes.append(f"The subscription is {reason}; it was last changed at {changed}.")
        if subscription.problem and bears(subscription.problem_since or self._now):
            notes.append(f"The subscription is set aside. {subscription.problem}")
        entry = subscription.to and suppressions.find(self._engine, subscription.to)
        if entry and bears(entry.suppressed_at):
            since = self._at(entry.suppressed_at)
            notes.append(f"The address has been suppressed ({entry.reason}) since {since}.")
        if to_go:
            policy = self._engine.reports.get(subscription.key.report)
            if policy and policy.shadow:
                notes.append("The report is in shadow mode, which renders and does not send.")
            due_at = min(moment.at for moment in about.timeline) if about.timeline else self._now
            notes += filter(None, (self._hold_note(hold, due_at) for hold in self._holds))
        return notes

    def _hold_note(self, hold: switch.Hold, due_at: datetime) -> str | None:
        """A hold outlasts its `until`, but may well be gone before a later mail is due."""
        since = f" since {self._at(hold.since)}" if hold.since else ""
        if hold.reason is Reason.HALTED:
            whose = f" for tenant {hold.tenant!r}" if hold.tenant else ""
            return f"Sending has been halted{whose}{since}. {hold.detail}".strip()
        if due_at > max(self._now, hold.until or self._now):
            return None
        because = reason_text(hold.reason, hold.detail)
        return f"This report has been held{since} because {because}. {hold.detail}".strip()

    def _at(self, instant: datetime) -> str:
        return f"{wall_clock(instant.replace(microsecond=0), self._zone)} local"
