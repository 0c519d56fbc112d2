"""Records of one type in one DynamoDB table."""

import base64
import math
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import Any, Generic, TypeVar

import msgspec
from pynamodb.connection.base import MetaTable
from pynamodb.exceptions import PynamoDBException
from pynamodb.expressions.condition import Condition
from pynamodb.expressions.operand import Path

from hourhand.aws import schema
from hourhand.aws.clients import Clients, SharedConnection, chunks, tries
from hourhand.clock import micros
from hourhand.errors import PageTokenError, Unreadable
from hourhand.model import Record
from hourhand.ports import Page
from hourhand.records.decoding import Decoded, Decoder
from hourhand.records.formats import to_format_1

K = TypeVar("K", bound=tuple[Any, ...])
Item = dict[str, dict[str, str]]
Place = tuple[str, datetime]
"""Where a record stands in its table's index: the partition and the instant."""

BATCH_GET_KEYS = 100
GROUP_BYTES = 2048
REST_BYTES = 1024

_encode = msgspec.json.Encoder().encode


class DynamoTable(Generic[K, Record]):
    def __init__(
        self,
        clients: Clients,
        name: str,
        decoder: Decoder[Record],
        index: schema.Index | None = None,
        place: Callable[[Record], Place | None] = lambda _: None,
    ) -> None:
        self._clients = clients
        self._name = name
        self._index = index
        self._place: Callable[[Record], Place | None] = place
        self._decoder: Decoder[Record] = decoder
        self._connection = SharedConnection(clients)
        self._connection.add_meta_table(MetaTable(schema.definition(name, index)))

    def get(self, keys: Sequence[K]) -> dict[K, Record]:
        wanted = [
            {schema.GROUP: {"S": group}, schema.REST: {"S": rest}}
            for group, rest in map(_split, dict.fromkeys(keys))
            if _storable(group, rest)
        ]
        batches = self._clients.each(self._get_batch, chunks(wanted, BATCH_GET_KEYS))
        return self.decode([item for batch in batches for item in batch]).by_key()

    def swap(self, changes: Sequence[tuple[Record | None, Record]]) -> list[bool]:
        return self._clients.each(_won, [self._put(old, new) for old, new in changes])

    async def put(self, old: Record | None, new: Record) -> bool:
        import asyncio  # Only workers need it, and it would slow every other cold start.

        return await asyncio.to_thread(_won, self._put(old, new))

    def remove(self, records: Sequence[Record]) -> list[bool]:
        delete = partial(self._connection.delete_item, self._name)
        return self._clients.each(
            _won,
            [partial(delete, *_split(old.key), condition=_stamped(old.stamp)) for old in records],
        )

    def page(self, group: str | None, after: str | None, limit: int) -> Page[Record]:
        read: Callable[..., dict[str, Any]]
        if group is None:
            read = partial(self._connection.scan, self._name)
        elif _storable(group):
            read = partial(self._connection.query, self._name, group)
        else:
            return Page([])
        start = _start(after, {schema.GROUP: group, schema.REST: None})
        page = _page(read(consistent_read=True, exclusive_start_key=start, limit=limit))
        return Page(self.decode(page.items).records, page.next)

    def unreadable(self, group: str) -> list[Unreadable]:
        return self.under((group,)).unreadable

    def discard(self, keys: Sequence[K]) -> None:
        self._clients.each(lambda key: self._connection.delete_item(self._name, *_split(key)), keys)

    def under(self, prefix: tuple[str, ...]) -> Decoded[Record]:
        """Read consistently every record whose key begins with these parts."""
        group, rest = _split(prefix)
        if not _storable(group, rest):
            return Decoded([], [])
        beginning = rest.removesuffix("]") + ("," if prefix[1:] else "")
        items: list[Item] = []
        start = None
        while True:
            answer = self._connection.query(
                self._name,
                group,
                Path(schema.REST).startswith(beginning),
                consistent_read=True,
                exclusive_start_key=start,
            )
            items += answer["Items"]
            if not (start := answer.get("LastEvaluatedKey")):
                return self.decode(items)

    def indexed(self, part: str, until: datetime, after: str | None, limit: int) -> Page[Item]:
        assert self._index
        last = micros(until)
        start = _start(
            after, {schema.GROUP: None, schema.REST: None, schema.PART: part, schema.INSTANT: None}
        )
        # DynamoDB refuses a start that lies outside the range asked for.
        if start and int(start[schema.INSTANT]["N"]) > last:
            return Page([])
        return _page(
            self._connection.query(
                self._name,
                part,
                Path(schema.INSTANT) <= {"N": str(last)},
                index_name=self._index.name,
                exclusive_start_key=start,
                limit=limit,
            )
        )

    def decode(self, items: list[Item]) -> Decoded[Record]:
        return self._decoder.each(
            (_key_json(item), item.get(schema.RECORD, {}).get("S", "")) for item in items
        )

    def keys(self, items: list[Item]) -> list[K]:
        return [key for item in items if (key := self._decoder.key(_key_json(item)))]

    def item(self, record: Record) -> Item:
        group, rest = _split(record.key)
        item = {
            schema.GROUP: {"S": group},
            schema.REST: {"S": rest},
            schema.RECORD: {"S": to_format_1(record).decode()},
            schema.STAMP: {"N": str(record.stamp)},
        }
        if record.expires_at:
            item[schema.EXPIRES] = {"N": str(math.ceil(record.expires_at.timestamp()))}
        if place := self._place(record):
            item[schema.PART] = {"S": place[0]}
            item[schema.INSTANT] = {"N": str(micros(place[1]))}
        return item

    def _get_batch(self, keys: Sequence[Any]) -> list[Item]:
        items: list[Item] = []
        for _ in tries("A read from DynamoDB"):
            answer = self._connection.batch_get_item(self._name, keys, consistent_read=True)
            items += answer["Responses"].get(self._name, ())
            keys = answer.get("UnprocessedKeys", {}).get(self._name, {}).get("Keys")
            if not keys:
                break
        return items

    def _put(self, old: Record | None, new: Record) -> Callable[[], object]:
        return partial(
            self._connection.put_item,
            self._name,
            *_split(new.key),
            attributes=self.item(new),
            condition=_stamped(old.stamp) if old else Path(schema.STAMP).does_not_exist(),
        )


def _key_json(item: Item) -> bytes:
    """An item's whole key as one JSON array."""
    return b"[%b,%b" % (_encode(item[schema.GROUP]["S"]), item[schema.REST]["S"][1:].encode())


def _split(key: tuple[Any, ...]) -> tuple[str, str]:
    # JSON keeps the parts apart whatever characters they hold.
    return key[0], _encode(key[1:]).decode()


def _storable(group: str, rest: str = "") -> bool:
    """DynamoDB refuses even to look for a key that it could not hold."""
    return 0 < len(group.encode()) <= GROUP_BYTES and len(rest.encode()) <= REST_BYTES


def _stamped(stamp: int) -> Condition:
    return Path(schema.STAMP) == {"N": str(stamp)}


def _won(write: Callable[[], object]) -> bool:
    try:
        write()
    except PynamoDBException as error:
        if error.cause_response_code == "ConditionalCheckFailedException":
            return False
        raise
    return True


def _page(answer: dict[str, Any]) -> Page[Item]:
    last = answer.get("LastEvaluatedKey")
    return Page(answer["Items"], base64.urlsafe_b64encode(_encode(last)).decode() if last else None)


def _start(after: str | None, expected: dict[str, str | None]) -> Item | None:
    """The key in a page token, which must have these attributes, with these values where given."""
    if after is None:
        return None
    try:
        key = msgspec.json.decode(base64.urlsafe_b64decode(after), type=Item)
        start: Item = {}
        for name, value in expected.items():
            if name == schema.INSTANT:
                start[name] = {"N": str(int(key[name]["N"]))}
            elif _storable(text := key[name]["S"], text if name == schema.REST else ""):
                start[name] = {"S": text if value is None else value}
        if start == key:
            return start
    except (ValueError, KeyError, msgspec.DecodeError):
        pass
    raise PageTokenError(after)
