"""An export: everything that another store needs to carry on, in a form that `import` reads."""

import csv
import json
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import IO, Any

import msgspec

from hourhand import formulas
from hourhand.dispatch.engine import Engine
from hourhand.model import Note, Status, Subscription
from hourhand.records.formats import to_fields
from hourhand.records.notes import REMNANTS, SUPPRESSIONS, Kind
from hourhand.records.writes import note_pages, pages
from hourhand.service.subscriptions.drafts import FIELDS, fields_of
from hourhand.transfer.columns import CHOSEN, HANDOVER
from hourhand.transfer.handover import Hashed, OptedOut, Suppressed, progress_of, seed_check

PAGE = 1000
LEDGER_READERS = 8

Row = dict[str, Any]


def export_rows(engine: Engine) -> Iterator[Row]:
    """Suppressions come first, so that an export that is cut off has nobody without theirs."""
    store = engine.store
    kinds: list[Kind[Any]] = [SUPPRESSIONS, REMNANTS]
    for notes in (page for kind in kinds for page in note_pages(store, kind)):
        engine.hashed.find(SUPPRESSIONS, [])  # Refuses a seed that these were not filed under.
        check = seed_check(engine)
        yield from ({HANDOVER: _note_record(note, check)} for note in notes)
    # Each subscription takes a read of its ledger, which on a stack is a round trip.
    with ThreadPoolExecutor(LEDGER_READERS) as pool:
        for page in pages(partial(store.subscriptions.page, None, limit=PAGE)):
            size = -(-len(page) // LEDGER_READERS)
            parts = [page[at : at + size] for at in range(0, len(page), size)]
            for rows in pool.map(partial(_subscription_rows, engine), parts):
                yield from rows


def write_json_lines(rows: Iterable[Row], out: IO[str]) -> None:
    for row in rows:
        out.write(msgspec.json.encode(row).decode() + "\n")


def write_csv(rows: Iterable[Row], out: IO[str]) -> None:
    """With a byte-order mark, without which Excel reads it in a legacy code page."""
    out.write("\ufeff")
    writer = csv.DictWriter(out, (*FIELDS, CHOSEN, HANDOVER))
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)


def _cell(value: object) -> str:
    if isinstance(value, list | tuple | dict | msgspec.Struct):
        value = msgspec.json.encode(value).decode() if value else ""
    return "" if value is None else formulas.guard(str(value))


def _subscription_rows(engine: Engine, subscriptions: list[Subscription]) -> list[Row]:
    rows: list[Row] = []
    now = engine.clock.now()
    for each in subscriptions:
        if not each.deleted:
            last_sent, progress = progress_of(engine, each, now)
            state = {"status": each.status, "last_sent": last_sent, CHOSEN: each.chosen}
            rows.append(fields_of(each) | _schedule_fields(each) | state | {HANDOVER: progress})
        elif each.status is Status.UNSUBSCRIBED:
            rows.append({HANDOVER: OptedOut(each.key, each.schedule)})
    return rows


def _schedule_fields(subscription: Subscription) -> Row:
    """As stored, so that a schedule which no longer loads can be mended in the file."""
    with suppress(ValueError, AttributeError):
        return {k: v for k, v in json.loads(subscription.schedule).items() if k in FIELDS}
    return {}


def _note_record(note: Note, check: str) -> Suppressed | Hashed:
    value = {k: v for k, v in to_fields(note).items() if k not in ("stamp", "expires_at")}
    if value.get("address"):
        return msgspec.convert(
            {name: value[name] for name in Suppressed.__struct_fields__}, Suppressed
        )
    fields = {"value": value, "seed_check": check, "expires_at": note.expires_at}
    return msgspec.convert(note.key._asdict() | fields, Hashed)
