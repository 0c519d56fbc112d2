"""What stops a report for a while: a halt, a spent daily cap, or the circuit breaker."""

import asyncio
import logging
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from hourhand.clock import EPOCH
from hourhand.dispatch.controls import Controls
from hourhand.dispatch.writes import drop_note, instant
from hourhand.model import Answer, DeliveryKey, Note, NoteKey, Outcome, Policy, Reason
from hourhand.ports import Clock, Store

log = logging.getLogger(__name__)

TRIP_AFTER = 5
SHORTEST_HOLD = timedelta(seconds=30)
LONGEST_HOLD = timedelta(minutes=10)
"""Each unanswered probe is one more `unknown`, so they thin out from the one to the other."""
PROBE_TIME = timedelta(minutes=1)


def halt_key(report: str | None) -> NoteKey:
    """The note whose presence halts one report, or all."""
    return NoteKey("halt", report or "*")


def hold_key(report: str) -> NoteKey:
    """Each report has its own, since a set-up fault may be its sender's alone.

    Once its `until` has passed, one send at a time tests the provider.
    """
    return NoteKey("hold", report)


def hold_keys(reports: Iterable[str]) -> list[NoteKey]:
    """Every note that could stop these reports."""
    return [halt_key(None), *(key(report) for report in reports for key in (halt_key, hold_key))]


class Holds(NamedTuple):
    notes: dict[NoteKey, Note]

    @classmethod
    def read(cls, store: Store, reports: Iterable[str]) -> "Holds":
        return cls(store.notes.get(hold_keys(reports)))

    def on(self, report: str, now: datetime) -> Reason | None:
        """Why the report may not send now."""
        if halt_key(None) in self.notes or halt_key(report) in self.notes:
            return Reason.HALTED
        return _holding(self.notes.get(hold_key(report)), now)


def hold_reason(note: Note) -> Reason:
    """A hold for a reason that this version does not know is probed like any other."""
    known = {each.value: each for each in Reason}
    return known.get(note.value.get("reason", ""), Reason.PROVIDER_DOWN)


def _holding(note: Note | None, now: datetime) -> Reason | None:
    """A hold that claims to last longer than any does was made by a clock that was wrong."""
    if note and now < (instant(note, "until") or now) < now + 2 * LONGEST_HOLD:
        return hold_reason(note)
    return None


class Admission(NamedTuple):
    hold: Reason | None = None
    """Why the send may not go."""
    probe: bool = False


class Gate:
    """One worker's view of the holds on one report, and its share of the circuit breaker."""

    def __init__(self, controls: Controls, store: Store, clock: Clock, policy: Policy) -> None:
        self._controls, self._store, self._clock = controls, store, clock
        self._policy, self._key = policy, hold_key(policy.name)
        self._all_keys = set(hold_keys([policy.name]))
        self._unanswered: set[DeliveryKey] = set()
        self._answered_at = EPOCH
        """When the latest send that got an answer began."""

    async def closed(self, *, strict: bool = False) -> Reason | None:
        notes = await self._controls.read(strict=strict)
        if self._all_keys.isdisjoint(notes):
            return None
        return Holds(notes).on(self._policy.name, self._clock.now())

    async def admit(self) -> Admission:
        """Just before a send."""
        if (hold := await self.closed(strict=True)) or self._key not in self._controls.notes:
            return Admission(hold)
        probe: Note | None = None

        def probing(note: Note | None) -> Note | None:
            nonlocal probe
            probe, now = None, self._clock.now()
            if note and not _holding(note, now):
                until = (now + PROBE_TIME).isoformat()
                probe = Note(key=self._key, value={**note.value, "until": until})
            return probe

        note = await self._controls.change(self._key, probing)
        if note is None or note is probe:
            return Admission(probe=note is not None)
        return Admission(hold_reason(note))

    async def heard(
        self, key: DeliveryKey, outcome: Outcome, admission: Admission, began_at: datetime
    ) -> None:
        """Trip the breaker after a run of mails that never reached the provider, or met silence.

        Whatever it says about a mail shows that it is there. This never raises.
        """
        if self._policy.channel != "email":
            return  # Each webhook has a receiver of its own.
        try:
            if outcome.answer not in (Answer.UNKNOWN, Answer.DOWN):
                self._unanswered.clear()
                self._answered_at = began_at
                if admission.probe:
                    await self._release()
                return
            # Silence ends late. It is no run if mail that began later has been answered.
            overtaken = began_at < self._answered_at <= self._clock.now()
            if len(self._unanswered) < TRIP_AFTER and not overtaken:
                self._unanswered.add(key)
            tripped = len(self._unanswered) == TRIP_AFTER
            if admission.probe or (tripped and not await self.closed()):
                await self.hold(Reason.PROVIDER_DOWN, detail=outcome.detail)
        except Exception:
            log.exception("A hold was not saved.", extra={"action": "error"})

    async def hold(self, reason: Reason, until: datetime | None = None, detail: str = "") -> None:
        """With no `until`, for a quarter of the time that it has lasted."""
        now = self._clock.now()

        def held(note: Note | None) -> Note:
            same = note and hold_reason(note) is reason
            since = min((instant(note, "since") if same else None) or now, now)
            wait = until - now if until else max((now - since) / 4, SHORTEST_HOLD)
            times = {"since": since, "until": now + min(wait, LONGEST_HOLD)}
            value = {name: at.isoformat() for name, at in times.items()}
            return Note(key=self._key, value={"reason": reason.value, "detail": detail, **value})

        await self._controls.change(self._key, held)
        self._log("held", "%s is held: %s. %s", reason, detail)

    async def _release(self) -> None:
        await asyncio.to_thread(drop_note, self._store, self._key)
        self._controls.forget()
        self._log("released", "%s is no longer held.")

    def _log(self, action: str, text: str, *values: object) -> None:
        report = self._policy.name
        log.warning(text, report, *values, extra={"action": action, "report": report})
