"""DynamoDB's capacity units, worked out from real items by the rules in its developer guide."""

from collections import Counter
from math import ceil
from typing import Any, NamedTuple

from hourhand.aws import schema

Item = dict[str, dict[str, Any]]

WRITE_BYTES = 1024
READ_BYTES = 4096
INDEXES = {table: schema.indexes(model) for table, model in schema.TABLES.items()}


class Entry(NamedTuple):
    """What an index holds of an item."""

    place: tuple[str, ...]
    size: int
    projected: tuple[str, ...]


class Write(NamedTuple):
    table: str
    """Its name in `schema.TABLES`."""
    key: tuple[str, str]
    size: int
    entries: dict[str, Entry]
    """By index."""
    won: bool
    at: float


def size_of(item: Item) -> int:
    return sum(len(name.encode()) + _value_size(value) for name, value in item.items())


def _value_size(value: dict[str, Any]) -> int:
    [(kind, content)] = value.items()
    match kind:
        case "S":
            return len(content.encode())
        case "N":
            return ceil(len(content) / 2) + 1
        case "L":
            return 3 + len(content) + sum(map(_value_size, content))
        case "M":
            return 3 + len(content) + size_of(content)
    return 1


def write_of(table: str, item: Item, won: bool, at: float) -> Write:
    entries = {}
    for index in INDEXES[table]:
        if all(key.name in item for key in index.keys):
            names = {key.name for key in (*schema.KEYS, *index.keys)} | {*index.projected}
            entries[index.name] = Entry(
                tuple(text for key in index.keys for text in item[key.name].values()),
                size_of({name: item[name] for name in names if name in item}),
                tuple(str(item.get(name)) for name in index.projected),
            )
    key = item[schema.GROUP]["S"], item[schema.REST]["S"]
    return Write(table, key, size_of(item), entries, won, at)


def read_units(operation: str, request: dict[str, Any], answer: dict[str, Any]) -> float:
    """A key that finds nothing costs as much as a small item, and so does an empty page."""
    if operation == "BatchGetItem":
        [(table, request)] = request["RequestItems"].items()
        found = [ceil(size_of(item) / READ_BYTES) for item in answer["Responses"].get(table, ())]
        units = sum(found) + len(request["Keys"]) - len(found)
    else:
        units = max(1, ceil(sum(map(size_of, answer["Items"])) / READ_BYTES))
    return units if request.get("ConsistentRead") else units / 2


class WriteMeter:
    """A write's price depends on the item that it replaces, so this must be shown every one."""

    def __init__(self) -> None:
        self.stored: dict[tuple[str, tuple[str, str]], Write] = {}

    def units(self, new: Write) -> Counter[str]:
        """By table or index."""
        old = self.stored.get((new.table, new.key))
        units = Counter({new.table: _units(max(new.size, old.size if old else 0))})
        if not new.won:
            return units
        self.stored[new.table, new.key] = new
        for index in INDEXES[new.table]:
            before, after = (
                old.entries.get(index.name) if old else None,
                new.entries.get(index.name),
            )
            sizes = [_units(entry.size) for entry in (before, after) if entry]
            if before != after:
                in_place = before and after and before.place == after.place
                units[index.name] = max(sizes) if in_place else sum(sizes)
        return units


def _units(size: int) -> int:
    return ceil(size / WRITE_BYTES)
