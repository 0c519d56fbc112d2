"""Addresses that get no mail from any report."""

from collections.abc import Iterable

from hourhand.addresses import parse_address
from hourhand.dispatch import hashed, holds, suppressions
from hourhand.dispatch.engine import Engine
from hourhand.dispatch.suppressions import Cause, Suppression, read_suppression
from hourhand.dispatch.writes import drop_note
from hourhand.errors import NotFoundError
from hourhand.model import NoteKey
from hourhand.ports import Page

__all__ = [
    "Cause",
    "Suppression",
    "find",
    "owned_by",
    "page",
    "suppress",
    "suppress_all",
    "unsuppress",
]


def suppress_all(
    engine: Engine, addresses: Iterable[str], reason: Cause = "manual"
) -> list[Suppression]:
    """Returns once every worker knows, so that no mail to them begins afterwards."""
    entries = [suppressions.suppress(engine, address, reason) for address in addresses]
    engine.clock.sleep(holds.OBEYED_WITHIN.total_seconds())
    return entries


def suppress(engine: Engine, address: str, reason: Cause = "manual") -> Suppression:
    return suppress_all(engine, [address], reason)[0]


def owned_by(engine: Engine, account: str) -> set[str]:
    """The suppressed addresses that the account's mail bounced from or was reported by."""
    owners = hashed.find(engine, hashed.OWNER, [account]).values()
    keys = [NoteKey(hashed.SUPPRESSION, name) for note in owners for name in note.value["names"]]
    found = (read_suppression(note).address for note in engine.store.notes.get(keys).values())
    return {hashed.address_text(address) for address in found if address}


def unsuppress(engine: Engine, address: str) -> None:
    text = hashed.address_text(parse_address(address))
    if not drop_note(engine.store, hashed.key_for(engine, hashed.SUPPRESSION, text)):
        raise NotFoundError(f"{address!r} is not suppressed.", field="address")


def find(engine: Engine, address: str) -> Suppression | None:
    notes = hashed.find(engine, hashed.SUPPRESSION, [hashed.address_text(address)])
    return next(map(read_suppression, notes.values()), None)


def page(engine: Engine, after: str | None, limit: int) -> Page[Suppression]:
    notes, following = engine.store.notes.page(hashed.SUPPRESSION, after, limit)
    return Page([read_suppression(note) for note in notes], following)
