"""Everything that another store needs to carry on."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import partial
from typing import Any, NamedTuple

import msgspec

from hourhand.dispatch.engine import Engine
from hourhand.model import Note, Status, Subscription
from hourhand.records.formats import to_fields
from hourhand.records.notes import REMNANTS, SUPPRESSIONS, Kind
from hourhand.records.writes import note_pages, pages
from hourhand.service.subscriptions.handover import (
    Hashed,
    OptedOut,
    Progress,
    Standalone,
    Suppressed,
    progress_of,
    seed_check,
)

PAGE = 1000
LEDGER_READERS = 8


class Exported(NamedTuple):
    subscription: Subscription
    last_sent: date | None
    progress: Progress


def export(engine: Engine) -> Iterator[Exported | Standalone]:
    """Suppressions come first, so that an export that is cut off has nobody without theirs."""
    store = engine.store
    kinds: list[Kind[Any]] = [SUPPRESSIONS, REMNANTS]
    for notes in (page for kind in kinds for page in note_pages(store, kind)):
        engine.hashed.get([])  # Refuses a seed that these were not filed under.
        check = seed_check(engine)
        yield from (_note_record(note, check) for note in notes)
    # Each subscription takes a read of its ledger, which on a stack is a round trip.
    with ThreadPoolExecutor(LEDGER_READERS) as pool:
        for page in pages(partial(store.subscriptions.page, None, limit=PAGE)):
            size = -(-len(page) // LEDGER_READERS)
            parts = [page[at : at + size] for at in range(0, len(page), size)]
            for records in pool.map(partial(_records, engine), parts):
                yield from records


def _records(engine: Engine, subscriptions: list[Subscription]) -> list[Exported | OptedOut]:
    records: list[Exported | OptedOut] = []
    now = engine.clock.now()
    for each in subscriptions:
        if not each.deleted:
            records.append(Exported(each, *progress_of(engine, each, now)))
        elif each.status is Status.UNSUBSCRIBED:
            records.append(OptedOut(each.key, each.schedule))
    return records


def _note_record(note: Note, check: str) -> Suppressed | Hashed:
    value = {k: v for k, v in to_fields(note).items() if k not in ("stamp", "expires_at")}
    if value.get("address"):
        return msgspec.convert(
            {name: value[name] for name in Suppressed.__struct_fields__}, Suppressed
        )
    fields = {"value": value, "seed_check": check, "expires_at": note.expires_at}
    return msgspec.convert(note.key._asdict() | fields, Hashed)
