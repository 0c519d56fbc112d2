"""The records that a listing had to leave out, because they cannot be read."""

from collections.abc import Collection

from hourhand.dispatch.engine import Engine
from hourhand.errors import Unreadable
from hourhand.records.unreadable import unreadable_records


def left_out(engine: Engine, tables: Collection[str], account: str | None) -> list[Unreadable]:
    return [
        each
        for each in unreadable_records(engine.store)
        if each.table in tables and account in (None, each.key[0])
    ]
