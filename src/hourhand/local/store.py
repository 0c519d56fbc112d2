"""The store on SQLite. A record is its JSON, beside the columns that find it."""

import base64
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar

import msgspec

from hourhand.clock import micros
from hourhand.errors import PageTokenError, Unreadable
from hourhand.local.database import Database
from hourhand.local.queue import SqliteQueue
from hourhand.model import (
    Delivery,
    DeliveryKey,
    Lane,
    Note,
    NoteKey,
    Record,
    Subscription,
    SubscriptionKey,
)
from hourhand.ports import Migrated, Page
from hourhand.records.decoding import Decoded, Decoder, SetAside, ledger_rows
from hourhand.records.formats import to_format_1
from hourhand.records.unreadable import set_aside
from hourhand.records.writes import read_apart

if TYPE_CHECKING:
    from hourhand.local.commits import SharedCommits

K = TypeVar("K")
T = TypeVar("T")

ROWS_PER_STATEMENT = 500
"""One statement for many rows: Python gives up its interpreter lock at each step of SQLite."""
PURGE_AT_ONCE = 2000
KEY = "CAST(key AS BLOB)"
KEY_AND_BODY = f"{KEY}, CAST(body AS BLOB)"

_KeyParts = Annotated[list[str | int], msgspec.Meta(min_length=2)]
_encode = msgspec.json.Encoder().encode


def _text(key: object) -> str:
    return _encode(key).decode()


def _beginning_with(*parts: object) -> tuple[str, str]:
    """Bounds on the text of every key that begins with these parts."""
    prefix = _text(parts)[:-1]
    return prefix + ",", prefix + "-"


def _chunks(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[at : at + ROWS_PER_STATEMENT] for at in range(0, len(items), ROWS_PER_STATEMENT))


@lru_cache(maxsize=256)
def _placeholders(rows: int, columns: int) -> str:
    return ",".join([f"({','.join('?' * columns)})"] * rows)


class SqliteTable(Generic[K, Record]):
    def __init__(
        self,
        database: Database,
        name: str,
        record: type[Record],
        index_columns: tuple[str, ...],
        index_values: Callable[[Record], tuple[object, ...]],
        set_aside: SetAside,
    ) -> None:
        self._database, self._name = database, name
        self._index_values: Callable[[Any], tuple[object, ...]] = index_values
        self._columns = ("key", "stamp", "body", "expires_at", *index_columns)
        self.decoder: Decoder[Record] = Decoder(name, record, set_aside)
        self._assignments = ", ".join(
            f"{column} = new.column{n}" for n, column in enumerate(self._columns[1:], start=2)
        )

    def select(self, where: str, values: Sequence[object]) -> Decoded[Record]:
        """In no promised order."""
        source = f"FROM {self._name} WHERE {where}"
        return self.decoder.each(self._database.rows(f"SELECT {KEY_AND_BODY} {source}", values))

    def get(self, keys: Sequence[K]) -> dict[K, Record]:
        decoded: Decoded[Record] = Decoded([], [])
        for chunk in _chunks(keys):
            where = f"key IN {_placeholders(1, len(chunk))}"
            records, unreadable = self.select(where, [_text(key) for key in chunk])
            decoded.records.extend(records)
            decoded.unreadable.extend(unreadable)
        return decoded.by_key()

    def swap(self, changes: Sequence[tuple[Record | None, Record]]) -> list[bool]:
        if not changes:
            return []
        inserts, updates = [], []
        for old, new in changes:
            values: tuple[object, ...] = self._values(new)
            if old is None:
                inserts.append(values)
            else:
                updates.append((*values, old.stamp))
        width = len(self._columns)
        names = ", ".join(self._columns)
        insert = f"INSERT INTO {self._name} ({names}) VALUES {{}} ON CONFLICT DO NOTHING"
        update = (
            f"UPDATE {self._name} SET {self._assignments} FROM (VALUES {{}}) AS new "
            f"WHERE key = new.column1 AND stamp = new.column{width + 1}"
        )
        with self._database.transaction():
            if self._run(insert, inserts) + self._run(update, updates) == len(changes):
                return [True] * len(changes)
            stamps = self._stamps([_text(new.key) for _, new in changes])
        return [new.stamp in stamps for _, new in changes]

    async def put(self, old: Record | None, new: Record) -> bool:
        return await self._commits.join(old, new)

    @cached_property
    def _commits(self) -> "SharedCommits[Record]":
        from hourhand.local.commits import SharedCommits  # Other commands start without asyncio.

        return SharedCommits(self.swap, synced=self._database.on_disk)

    def remove(self, records: Sequence[Record]) -> list[bool]:
        sql = f"DELETE FROM {self._name} WHERE key = ? AND stamp = ?"
        with self._database.transaction():
            return [self._database.change(sql, (_text(r.key), r.stamp)) == 1 for r in records]

    def page(self, group: str | None, after: str | None, limit: int) -> Page[Record]:
        low, high = ("[", "\\") if group is None else _beginning_with(group)
        if after is not None:
            low = max(low, _read_token(after))
        rows = self._database.rows(
            f"SELECT {KEY_AND_BODY} FROM {self._name} "
            "WHERE key > ? AND key < ? ORDER BY key LIMIT ?",
            (low, high, limit + 1),
        )
        records = self.decoder.each(rows[:limit]).records
        if len(rows) <= limit:
            return Page(records)
        return Page(records, base64.urlsafe_b64encode(rows[limit - 1][0]).decode())

    def unreadable(self, group: str) -> list[Unreadable]:
        return self.select("key > ? AND key < ?", _beginning_with(group)).unreadable

    def discard(self, keys: Sequence[K]) -> None:
        for key in keys:
            self._database.change(f"DELETE FROM {self._name} WHERE key = ?", [_text(key)])

    def purge(self, now: datetime) -> None:
        expired = f"SELECT id FROM {self._name} WHERE expires_at <= ? LIMIT {PURGE_AT_ONCE}"
        sql = f"DELETE FROM {self._name} WHERE id IN ({expired})"
        while self._database.change(sql, [micros(now)]) == PURGE_AT_ONCE:
            pass

    def _stamps(self, keys: list[str]) -> set[int]:
        sql = f"SELECT stamp FROM {self._name} WHERE key IN "
        return {
            stamp
            for chunk in _chunks(keys)
            for (stamp,) in self._database.rows(sql + _placeholders(1, len(chunk)), chunk)
        }

    def _values(self, record: Record) -> tuple[object, ...]:
        expires_at = record.expires_at and micros(record.expires_at)
        columns = _text(record.key), record.stamp, to_format_1(record), expires_at
        return columns + self._index_values(record)

    def _run(self, sql: str, rows: list[tuple[object, ...]]) -> int:
        return sum(
            self._database.change(
                sql.format(_placeholders(len(chunk), len(chunk[0]))),
                [value for row in chunk for value in row],
            )
            for chunk in _chunks(rows)
        )


def _read_token(token: str) -> str:
    try:
        return _text(msgspec.json.decode(base64.urlsafe_b64decode(token), type=_KeyParts))
    except ValueError:
        raise PageTokenError(token) from None


def _due_columns(subscription: Subscription) -> tuple[object, ...]:
    return (subscription.look_at and micros(subscription.look_at),)


def _lane_columns(row: Delivery) -> tuple[object, ...]:
    lane = row.lane
    return (f"{lane} {row.key.report}", micros(row.wake_at)) if lane else (None, None)


class SqliteStore:
    shards = 1

    def __init__(self, path: Path | str) -> None:
        self.database = database = Database(path)
        self.subscriptions: SqliteTable[SubscriptionKey, Subscription] = SqliteTable(
            database, "subscriptions", Subscription, ("at",), _due_columns, self._set_aside
        )
        self.deliveries: SqliteTable[DeliveryKey, Delivery] = SqliteTable(
            database, "deliveries", Delivery, ("lane", "at"), _lane_columns, self._set_aside
        )
        self.notes: SqliteTable[NoteKey, Note] = SqliteTable(
            database, "notes", Note, (), lambda _: (), self._set_aside
        )

    @property
    def format(self) -> int:
        return 2

    def migrate(self, deadline: float) -> Migrated:
        return Migrated(finished=True)

    def by_address(self, address: str, after: str | None, limit: int) -> Page[Subscription]:
        items, following = self.subscriptions.page(None, after, limit)
        return Page([each for each in items if each.to.lower() == address.lower()], following)

    def each_shard(self, read: Callable[[int], T]) -> list[T]:
        return [read(0)]

    def due(self, shard: int, until: datetime, after: str | None, limit: int) -> Page[Subscription]:
        page = self._scan(KEY_AND_BODY, "subscriptions WHERE", (), until, after, limit)
        return Page(self.subscriptions.decoder.each(page.items).records, page.next)

    def lane(
        self, lane: Lane, report: str, shard: int, until: datetime, after: str | None, limit: int
    ) -> Page[DeliveryKey]:
        source, values = "deliveries WHERE lane = ? AND", (f"{lane} {report}",)
        page = self._scan(KEY, source, values, until, after, limit)
        keys = [self.deliveries.decoder.key(text) for (text,) in page.items]
        return Page([key for key in keys if key], page.next)

    def ledger(self, key: SubscriptionKey, since: date) -> list[Delivery]:
        recent = _beginning_with(*key, since)[0]
        where = "key > ? AND key < ? AND (key > ? OR lane IS NOT NULL)"
        rows = self.deliveries.select(where, (*_beginning_with(*key), recent))
        return ledger_rows(rows, since)

    def purge(self, now: datetime) -> None:
        for table in (self.subscriptions, self.deliveries, self.notes):
            table.purge(now)

    def scrub(self) -> None:
        """The queue shares the file, and its jobs hold their deliveries' keys."""

        def stored(keys: Sequence[DeliveryKey]) -> set[DeliveryKey]:
            rows = read_apart(self.deliveries, keys)
            return rows.found.keys() | rows.unreadable

        SqliteQueue(self.database).retain(stored)
        self.database.rewrite()

    def close(self) -> None:
        self.database.close()

    def _set_aside(self, records: Sequence[Unreadable]) -> None:
        set_aside(self.notes, records)

    def _scan(
        self,
        columns: str,
        source: str,
        values: tuple[str, ...],
        until: datetime,
        after: str | None,
        limit: int,
    ) -> Page[Any]:
        """An index in order. The rest of one instant is sought apart, so a burst is not reread."""
        select = f"SELECT at, id, {columns} FROM {source}"
        at, last = _read_position(after) if after else (-(2**62), 0)
        rows = self.database.rows(
            f"{select} at = ? AND id > ? ORDER BY id LIMIT ?", (*values, at, last, limit + 1)
        )
        rows += self.database.rows(
            f"{select} at > ? AND at <= ? ORDER BY at, id LIMIT ?",
            (*values, at, micros(until), limit + 1 - len(rows)),
        )
        token = "{}.{}".format(*rows[limit - 1]) if len(rows) > limit else None
        return Page([row[2:] for row in rows[:limit]], token)


def _read_position(token: str) -> tuple[int, int]:
    at, _, last = token.partition(".")
    if not all(part.isascii() and part.isdigit() and len(part) < 19 for part in (at, last)):
        raise PageTokenError(token)
    return int(at), int(last)
