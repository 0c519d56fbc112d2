"""The features as Python calls."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice

from benchmarks import population
from benchmarks.frame import verify
from benchmarks.interfaces.inputs import AFTER, SCHEDULES, Inputs, Measurement
from benchmarks.processes import fresh
from benchmarks.running import run_null
from hourhand import Schedule
from hourhand.dispatch.recompute import recompute
from hourhand.dispatch.shift import NO_DEADLINE
from hourhand.local.wiring import Machine
from hourhand.model import Quota, changed
from hourhand.project import load_project
from hourhand.records.notes import CALENDAR, CalendarData
from hourhand.records.writes import update
from hourhand.service import deliveries, subscriptions
from hourhand.service.deliveries import audit, explain
from hourhand.service.deliveries.finding import Selection
from hourhand.service.health import status
from hourhand.service.privacy import accounts
from hourhand.service.subscriptions import forecast
from hourhand.simulator.scenario import read_scenario, replay
from hourhand.transfer.exporter import export_rows, write_csv
from hourhand.transfer.importer import Options, import_file

Call = Callable[[], int]
MOVED_SHARE = 50
HOUR = timedelta(hours=1)


def measure(feature: str, inputs: Inputs) -> Measurement | None:
    if feature not in _FEATURES:
        return None
    (found, seconds), usage = fresh(partial(_timed, feature, inputs))
    return Measurement(found, seconds, usage.megabytes)


def _timed(feature: str, inputs: Inputs) -> tuple[int, float]:
    call = _FEATURES[feature](Machine(load_project(inputs.folder)), inputs)
    began = time.perf_counter()
    return call(), time.perf_counter() - began


def _import(machine: Machine, inputs: Inputs) -> int:
    with inputs.people.open("rb") as file:
        return import_file(machine.engine, file, Options()).created


def _export(machine: Machine, inputs: Inputs) -> int:
    path = inputs.folder / "export.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(export_rows(machine.engine), file)
    return path.read_bytes().count(b"\n") - 1


def _audit(machine: Machine, _: Inputs) -> int:
    found = 0
    for step in audit.audit(machine.engine, Selection()):
        verify(not step.findings, f"The audit found {step.findings[:1]}.")
        found += step.subscriptions
    return found


def _simulate(_: Machine, inputs: Inputs) -> int:
    simulation = replay(read_scenario(inputs.scenario.read_text()))
    return sum(1 for _ in deliveries.find(simulation.engine, Selection()))


def _recompute(machine: Machine, _: Inputs) -> Call:
    """As after an upgrade: an old version is on record, and some checkpoints are an hour out."""
    store = machine.store
    moved = list(islice(subscriptions.listing(machine.engine), 0, None, MOVED_SHARE))
    store.subscriptions.swap(
        [(s, changed(s, next_due_at=s.next_due_at + HOUR)) for s in moved if s.next_due_at]
    )
    update(store.notes, CALENDAR, lambda _: CalendarData(key=CALENDAR, version="older"))

    def call() -> int:
        recompute(machine.engine, NO_DEADLINE)
        now = store.subscriptions.get([each.key for each in moved])
        mended = sum(now[each.key].next_due_at == each.next_due_at for each in moved)
        verify(mended == len(moved), "The recompute left a checkpoint wrong.")
        return mended

    return call


def _one_schedule(kind: str, _: Machine, inputs: Inputs) -> int:
    walk = Schedule.parse(SCHEDULES[kind]).occurrences(AFTER)
    return len(list(islice(walk, inputs.occurrences)))


def _many_schedules(kind: str, _: Machine, inputs: Inputs) -> Call:
    rules, now = list(population.rules(inputs.size, [kind])), datetime.now(UTC)
    return lambda: sum(next(Schedule.parse(rule).occurrences(now)).due_at > now for rule in rules)


_PLAIN: dict[str, Callable[[Machine, Inputs], int]] = {
    "import": _import,
    "catch-up": lambda m, _: len(run_null(m, m.engine.clock.now())),
    "export": _export,
    "list": lambda m, _: sum(1 for _ in subscriptions.listing(m.engine)),
    "history": lambda m, _: sum(1 for _ in deliveries.find(m.engine, Selection())),
    "explain": lambda m, i: len(explain.explain(m.engine, i.account, "yesterday")),
    "audit": _audit,
    "status": lambda m, _: len(status.status(m.engine).reports),
    "forecast": lambda m, _: forecast.forecast(m.engine, Quota()).deliveries,
    "erase": lambda m, i: accounts.erase(m.engine, i.account).deliveries,
    "simulate": _simulate,
    **{f"walk {kind}": partial(_one_schedule, kind) for kind in SCHEDULES},
}
# Each prepares, untimed, and returns the call to time.
_FEATURES: dict[str, Callable[[Machine, Inputs], Call]] = {
    **{name: partial(partial, call) for name, call in _PLAIN.items()},
    "recompute": _recompute,
    **{f"parse {kind}": partial(_many_schedules, kind) for kind in SCHEDULES},
}
