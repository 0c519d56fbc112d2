"""Conditional writes and paged reads, as every step of the protocol uses them."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any, Generic, NamedTuple, TypeVar

from hourhand.errors import UnreadableError
from hourhand.model import Note, NoteKey, Record
from hourhand.ports import Page, Store, Table

K = TypeVar("K")
T = TypeVar("T")


class Read(NamedTuple, Generic[K, T]):
    """A key that is in neither is absent."""

    found: dict[K, T]
    unreadable: set[K]


def read_apart(table: Table[K, T], keys: Sequence[K]) -> Read[K, T]:
    """Read what can be read. The store has set the others aside, where health shows them."""
    try:
        return Read(table.get(keys) if keys else {}, set())
    except UnreadableError as error:
        unreadable: set[Any] = {record.key for record in error.records}
        return Read(error.found, unreadable)


def write(
    table: Table[Any, Record], changes: Sequence[tuple[Record | None, Record]]
) -> list[Record | None]:
    """Try each change, and return what is stored now: `new` itself exactly where it was written."""
    if not changes:
        return []
    won = table.swap(changes)
    lost = [new.key for (_, new), ok in zip(changes, won, strict=True) if not ok]
    stored = table.get(lost) if lost else {}
    results: list[Record | None] = []
    for (_, new), ok in zip(changes, won, strict=True):
        current = new if ok else stored.get(new.key)
        # A retried request can lose to its own first attempt; the stamp tells.
        results.append(new if current and current.stamp == new.stamp else current)
    return results


def written(table: Table[Any, Record], changes: Sequence[tuple[Record, Record]]) -> list[Record]:
    """Try each change, and return those that were made."""
    results = write(table, changes)
    return [new for (_, new), current in zip(changes, results, strict=True) if current is new]


def update(
    table: Table[Any, Record], key: object, change: Callable[[Record | None], Record | None]
) -> Record | None:
    """Apply `change` to the stored record, again if another writer gets in first.

    `change` returns None to write nothing. Returns the record as it is stored afterwards.
    """
    current = table.get([key]).get(key)
    while (new := change(current)) is not None:
        [current] = write(table, [(current, new)])
        if current is new:
            break
    return current


def pages(read: Callable[[str | None], Page[T]], first: Page[T] | None = None) -> Iterator[list[T]]:
    """Every page of a listing that holds anything. `first` has been read already."""
    items, after = first or read(None)
    while True:
        if items:
            yield items
        if after is None:
            return
        items, after = read(after)


def read_note(store: Store, key: NoteKey) -> Note | None:
    return store.notes.get([key]).get(key)


def put_note(
    store: Store, key: NoteKey, value: dict[str, Any], expires_at: datetime | None = None
) -> None:
    update(store.notes, key, lambda _: Note(key=key, value=value, expires_at=expires_at))


def drop_note(store: Store, key: NoteKey) -> bool:
    """Remove a note. False if there was none."""
    found = False
    while note := read_note(store, key):
        found = True
        if all(store.notes.remove([note])):
            break
    return found


def instant(note: Note | None, name: str) -> datetime | None:
    """An instant that a note holds in ISO 8601."""
    text = note.value.get(name) if note else None
    return datetime.fromisoformat(text) if text else None
