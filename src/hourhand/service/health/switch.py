"""The switch that stops all sending, or one report's, and what else is holding deliveries."""

from datetime import datetime

from msgspec import Struct

from hourhand.dispatch.engine import Engine
from hourhand.dispatch.tick import known_reports
from hourhand.errors import ConflictError
from hourhand.model import Reason, stamp_text
from hourhand.records.holds import Holds, halt_key, hold_key, hold_reason
from hourhand.records.notes import Halt
from hourhand.records.writes import pick, read_note, update_note
from hourhand.service.deliveries.finding import reports_of
from hourhand.service.subscriptions.drafts import parse_text
from hourhand.service.versions import lift

MAX_WHY_BYTES = 300


class Hold(Struct, frozen=True):
    reason: Reason
    report: str | None = None
    """None is every report."""
    detail: str = ""
    since: datetime | None = None
    until: datetime | None = None
    """When the provider is next tried. A halt lasts until it is lifted."""
    stamp: str | None = None
    """Of a halt. Give it back when lifting, so that a later halt is not lifted in its place."""


def halt(engine: Engine, report: str | None = None, why: str = "") -> Hold:
    """Workers see it within seconds. What comes due waits. Halting again changes nothing."""
    if report is not None:
        engine.policy(report)
    key = halt_key(report)
    new = Halt(key=key, at=engine.clock.now(), why=parse_text("why", why, MAX_WHY_BYTES))
    return _halt(report, update_note(engine.store, key, lambda old: None if old else new) or new)


def unhalt(engine: Engine, report: str | None = None, *, stamp: str | None = None) -> bool:
    """Lift the halt on all sending, or on one report; each leaves the other. False if none."""
    reports_of(engine, report)
    lifted = lift(engine.store, halt_key(report), stamp, _halted_again)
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
    halts = {report: pick(notes, halt_key(report)) for report in (None, *reports)}
    found = [_halt(report, note) for report, note in halts.items() if note]
    for report in engine.reports:
        if note := pick(notes, hold_key(report)):
            found.append(Hold(hold_reason(note), report, note.detail, note.since, note.until))
    return found


def _halt(report: str | None, note: Halt) -> Hold:
    return Hold(Reason.HALTED, report, note.why, note.at, stamp=stamp_text(note))


def _halted_again(note: Halt) -> str:
    since = f" at {note.at:%Y-%m-%d %H:%M} UTC" if note.at else ""
    why = f" ({note.why})" if note.why else ""
    return f"Someone has halted it again{since}{why}. That halt stays. Ask them before you lift it."
