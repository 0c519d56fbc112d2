"""Putting an address on the list of those that get no mail from any report."""

from datetime import datetime
from typing import Literal

import msgspec

from hourhand.addresses import parse_address
from hourhand.dispatch import hashed
from hourhand.dispatch.engine import Engine
from hourhand.dispatch.events import announce
from hourhand.dispatch.writes import read_note, update
from hourhand.model import DeliveryKey, Note, NoteKey

LATEST = NoteKey("meta", "suppressed")
"""Rewritten after each suppression, which tells workers that what they have read is out of date."""

Cause = Literal["bounced", "complained", "manual"]


class Suppression(msgspec.Struct, frozen=True):
    address: str | None
    """None once its account has been erased: only the hash that it is filed under remains."""
    reason: Cause
    suppressed_at: datetime


def suppress(
    engine: Engine, address: str, reason: Cause = "manual", *, keep_address: bool = True
) -> Suppression:
    """The first reason stands."""
    address = parse_address(address)
    key = hashed.key_for(engine, hashed.SUPPRESSION, hashed.address_text(address))
    entry = Suppression(address if keep_address else None, reason, engine.clock.now())
    new = Note(key=key, value=msgspec.to_builtins(entry))
    entry = read_suppression(
        update(engine.store.notes, key, lambda old: None if old else new) or new
    )
    # If this loses, someone else has rewritten it since, which does as well.
    engine.store.notes.swap([(read_note(engine.store, LATEST), Note(key=LATEST, value={}))])
    if entry.address:
        data = {"address": entry.address, "reason": entry.reason}
        at = entry.suppressed_at
        announce(engine, "address.suppressed", (key.name, at), at, data)
    return entry


def _note_owner(engine: Engine, account: str, address: str) -> None:
    """Lets an erase find the suppression, even once the account has another address."""
    name = hashed.key_for(engine, hashed.SUPPRESSION, hashed.address_text(address)).name
    key = hashed.key_for(engine, hashed.OWNER, account)

    def noted(old: Note | None) -> Note | None:
        names = old.value["names"] if old else []
        return None if name in names else Note(key=key, value={"names": [*names, name]})

    update(engine.store.notes, key, noted)


def suppress_bounced(
    engine: Engine, key: DeliveryKey, address: str, cause: Cause = "bounced"
) -> None:
    """For an address that a delivery's mail bounced from, or was reported by."""
    kept = key in engine.store.deliveries.get([key])
    if kept:
        _note_owner(engine, key.account, address)
    # With no row the account was erased, and its address may not come back.
    suppress(engine, address, cause, keep_address=kept)


def read_suppression(note: Note) -> Suppression:
    return msgspec.convert(note.value, Suppression)
