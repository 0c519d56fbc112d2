"""The switch that stops all sending, or one report's, and what else is holding deliveries."""

from datetime import datetime

from msgspec import Struct

from hourhand.dispatch.engine import Engine
from hourhand.dispatch.holds import Holds, halt_key, hold_key, hold_reason
from hourhand.dispatch.tick import known_reports
from hourhand.dispatch.writes import drop_note, instant, read_note, update
from hourhand.errors import ConflictError
from hourhand.model import Note, Reason
from hourhand.service.deliveries import reports_of
from hourhand.service.drafts import parse_text

MAX_WHY_BYTES = 300


class Hold(Struct, frozen=True):
    reason: Reason
    report: str | None = None
    """None is every report."""
    detail: str = ""
    since: datetime | None = None
    until: datetime | None = None
    """When the provider is next tried. A halt lasts until it is lifted."""


def halt(engine: Engine, report: str | None = None, why: str = "") -> Hold:
    """Workers see it within seconds. What comes due waits. Halting again changes nothing."""
    if report is not None:
        engine.policy(report)
    value = {"at": engine.clock.now().isoformat(), "why": parse_text("why", why, MAX_WHY_BYTES)}
    new = Note(key=halt_key(report), value=value)
    return _halt(
        report, update(engine.store.notes, new.key, lambda old: None if old else new) or new
    )


def unhalt(engine: Engine, report: str | None = None) -> bool:
    """Lift the halt on all sending, or on one report; each leaves the other. False if none."""
    reports_of(engine, report)
    lifted = drop_note(engine.store, halt_key(report))
    if report and not lifted and read_note(engine.store, halt_key(None)):
        raise ConflictError(
            f"All sending is halted, not {report!r} alone. Halt the reports that should stay "
            "stopped, then lift the halt with no report named.",
            field="report",
        )
    return lifted


def holds(engine: Engine) -> list[Hold]:
    reports = known_reports(engine)
    notes = Holds.read(engine.store, reports).notes
    found = [
        _halt(report, notes[halt_key(report)])
        for report in (None, *reports)
        if halt_key(report) in notes
    ]
    for report in engine.reports:
        if note := notes.get(hold_key(report)):
            reason, detail = hold_reason(note), note.value["detail"]
            found.append(
                Hold(reason, report, detail, instant(note, "since"), instant(note, "until"))
            )
    return found


def _halt(report: str | None, note: Note) -> Hold:
    return Hold(Reason.HALTED, report, note.value.get("why", ""), instant(note, "at"))
