"""Saying which records a command had to leave out."""

from collections.abc import Collection

from hourhand.cli.output import warn
from hourhand.errors import UnreadableError
from hourhand.ports import Store
from hourhand.records.unreadable import unreadable_records

NAMED = 10


def warn_of_unreadable(store: Store, tables: Collection[str], account: str | None = None) -> bool:
    """Call after reading, which is what finds them. True if there are any."""
    records = [
        each
        for each in unreadable_records(store)
        if each.table in tables and account in (None, each.key[0])
    ]
    for each in records[:NAMED]:
        warn(f"Left out, because it cannot be read: {each}.")
    if records:
        more = "There are more. " if len(records) > NAMED else ""
        warn(more + UnreadableError.REMEDY)
    return bool(records)
