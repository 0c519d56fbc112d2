"""Bringing records into a table that may hold another version of them, as restore and rename do."""

from collections.abc import Callable, Sequence
from typing import Any

from hourhand.model import Record
from hourhand.ports import Table
from hourhand.records.writes import read_apart, write


def merge(
    table: Table[Any, Record],
    records: Sequence[Record],
    choose: Callable[[Record | None, Record], Record | None],
) -> list[tuple[Record | None, Record]]:
    """Write what `choose` makes of the stored record and the given one. Returns the changes made.

    `choose` returns None or the stored one to write nothing, and runs again after a lost race. A
    stored record that cannot be read stays as it is.
    """
    made: list[tuple[Record | None, Record]] = []
    while records:
        stored, unreadable = read_apart(table, [each.key for each in records])
        changes, given = [], {each.key: each for each in records if each.key not in unreadable}
        for key, each in given.items():
            old = stored.get(key)
            new = choose(old, each)
            if new and (old is None or new.stamp != old.stamp):
                changes.append((old, new))
        records = []
        for tried in write(table, changes):
            if tried.made:
                made.append((tried.old, tried.new))
            else:
                records.append(given[tried.new.key])
    return made
