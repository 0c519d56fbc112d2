"""Halts on one tenant's mail. They share one note, so that a worker reads them with its controls.

A report's lane cannot be read by tenant. So a halted tenant's rows wait far back in it, where the
tick does not look, and a lift asks the tick to look there.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta

from hourhand.clock import within
from hourhand.model import Note, NoteKey, changed
from hourhand.ports import Store
from hourhand.records.notes import TENANT_HALTS, TenantHalts
from hourhand.records.writes import pick, update_note

LOOK_AGAIN_AFTER = timedelta(hours=1)
"""A waiting row is reviewed this often, which applies the catch-up policy and mends a lost lift."""
LIFT_SETTLES = timedelta(minutes=2)
"""By then no worker still obeys a lifted halt, and the index shows each row that one put off."""


def halted_tenants(notes: Mapping[NoteKey, Note], report: str) -> frozenset[str]:
    note = pick(notes, TENANT_HALTS)
    return frozenset(e.tenant for e in (note.halts if note else ()) if e.report in (None, report))


def lifted_at(notes: Mapping[NoteKey, Note], report: str) -> datetime | None:
    """Set while the report may have rows that wait for a halt which is gone."""
    note = pick(notes, TENANT_HALTS)
    return note.lifted_at.get(report) if note else None


def end_lift(store: Store, report: str, lifted: datetime, looked_at: datetime) -> None:
    """Call after a whole look, begun at `looked_at`. A later lift is left for the next one."""

    def ended(note: TenantHalts | None) -> TenantHalts | None:
        if note is None or note.lifted_at.get(report) != lifted:
            return None
        return changed(note, lifted_at={k: v for k, v in note.lifted_at.items() if k != report})

    if not within(LIFT_SETTLES, lifted, looked_at):
        update_note(store, TENANT_HALTS, ended)
