"""A scenario file, and replaying it."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

import msgspec

from hourhand.dispatch.engine import Engine
from hourhand.errors import HourhandError, NotFoundError
from hourhand.model import Answer, SubscriptionKey
from hourhand.ports import Store
from hourhand.project import policy_from
from hourhand.service import subscriptions
from hourhand.service.drafts import parse_account, parse_draft
from hourhand.simulator.simulation import Part, Simulation, virtual_engine

MAX_BYTES = 20_000_000
LONGEST = timedelta(days=3660)
YEARS = range(1971, 2200)

Instant = Annotated[datetime, msgspec.Meta(tz=True)]
Fields = dict[str, Any]

_ANSWERS = {
    "throttled": Answer.THROTTLED,
    "error": Answer.RETRYABLE,
    "rejected": Answer.PERMANENT,
    "silence": Answer.UNKNOWN,
}


class _Event(msgspec.Struct, tag_field="do", forbid_unknown_fields=True, kw_only=True):
    at: Instant


class _OnAccount(_Event, kw_only=True):
    """Acts on each of the account's subscriptions, unless `report` or `label` narrows it."""

    account: str | int
    report: str | None = None
    label: str | None = None

    def keys(self, engine: Engine) -> list[SubscriptionKey]:
        keys = [
            each.key
            for each in subscriptions.listing(engine, parse_account(self.account))
            if self.report in (None, each.key.report) and self.label in (None, each.key.label)
        ]
        if not keys:
            raise NotFoundError(f"Account {self.account!r} has no such subscription at that time.")
        return keys


class Edit(_OnAccount, tag="edit", kw_only=True):
    set: Fields


class Pause(_OnAccount, tag="pause"):
    pass


class Resume(_OnAccount, tag="resume"):
    pass


class Delete(_OnAccount, tag="delete"):
    pass


class Save(_Event, tag="save", kw_only=True):
    subscription: Fields


class Outage(_Event, tag="outage", kw_only=True):
    until: Instant
    part: Part = "all"


class LoseQueue(_Event, tag="lose_queue"):
    pass


class ProviderAnswers(_Event, tag="provider", kw_only=True):
    until: Instant
    answers: Literal["throttled", "error", "rejected", "silence"]


Event = Edit | Pause | Resume | Delete | Save | Outage | LoseQueue | ProviderAnswers


class Scenario(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    start: Instant = msgspec.field(name="from")
    until: Instant
    subscriptions: list[Fields] = []
    reports: dict[str, Fields] = {}
    events: list[Event] = []


def read_scenario(text: str) -> Scenario:
    if len(text) > MAX_BYTES:
        raise HourhandError(f"The scenario is larger than {MAX_BYTES // 10**6} MB. Split it.")
    try:
        scenario = msgspec.json.decode(text, type=Scenario)
    except (msgspec.DecodeError, RecursionError) as error:
        raise HourhandError(
            f"The scenario cannot be read: {error}. It is one JSON object with `from`, `until` and "
            "`subscriptions`, and instants such as 2027-03-13T00:00:00Z."
        ) from None
    start, until = scenario.start, scenario.until
    if not (start.year in YEARS and timedelta() < until - start <= LONGEST):
        raise HourhandError(
            f"`until` ({until.isoformat()}) must be after `from` ({start.isoformat()}) by at most "
            f"ten years, and `from` in the years {YEARS[0]} to {YEARS[-1]}."
        )
    for number, event in enumerate(scenario.events, start=1):
        if not start <= event.at <= until:
            raise HourhandError(
                f"Event {number} is at {event.at.isoformat()}, outside `from` and `until`."
            )
        if isinstance(event, Outage | ProviderAnswers):
            if event.until <= event.at:
                raise HourhandError(f"Event {number}: its `until` must be after its `at`.")
            event.until = min(event.until, until + timedelta(days=1))
    return scenario


def replay(scenario: Scenario, store: Store | None = None) -> Simulation:
    """Run it up to and including `until`. The simulation's engine then holds the ledger."""
    saves = [event.subscription for event in scenario.events if isinstance(event, Save)]
    names = {str(each.get("report") or "").strip() for each in scenario.subscriptions + saves}
    if unused := sorted(scenario.reports.keys() - names):
        raise HourhandError(
            f"`reports` has {unused[0]!r}, which no subscription names. They name: "
            f"{', '.join(sorted(names))}."
        )
    settings: dict[str, Fields] = {name: {} for name in sorted(names) if name} | scenario.reports
    reports = {name: policy_from(name, fields) for name, fields in settings.items()}
    simulation = Simulation(virtual_engine(scenario.start.astimezone(UTC), reports, store))
    steps: list[tuple[str, Event]] = [
        (f"Subscription {number}", Save(at=scenario.start, subscription=fields))
        for number, fields in enumerate(scenario.subscriptions, start=1)
    ]
    steps += [(f"Event {number}", event) for number, event in enumerate(scenario.events, start=1)]
    for where, event in sorted(steps, key=lambda step: step[1].at):
        if event.at > simulation.clock.now():
            simulation.run_until(event.at.astimezone(UTC))
        try:
            _apply(simulation, event)
        except HourhandError as error:
            raise HourhandError(f"{where}: {error}") from None
    simulation.run_until(scenario.until.astimezone(UTC) + timedelta.resolution)
    return simulation


def _apply(simulation: Simulation, event: Event) -> None:
    engine = simulation.engine
    match event:
        case Save():
            subscriptions.put(engine, parse_draft(event.subscription, engine.reports))
        case Outage():
            simulation.outage(event.until.astimezone(UTC), event.part)
        case LoseQueue():
            simulation.lose_queue()
        case ProviderAnswers():
            simulation.provider.answers(_ANSWERS[event.answers], event.until)
        case Edit():
            for key in event.keys(engine):
                subscriptions.edit(engine, key, event.set)
        case Pause():
            for key in event.keys(engine):
                subscriptions.pause(engine, key)
        case Resume():
            for key in event.keys(engine):
                subscriptions.resume(engine, key)
        case Delete():
            for key in event.keys(engine):
                subscriptions.delete(engine, key)
