"""The store on DynamoDB: three tables, two of them with a sharded index."""

import time
import zlib
from collections.abc import Callable, Sequence
from datetime import date, datetime
from typing import TypeVar

from hourhand.aws import schema
from hourhand.aws.clients import Clients
from hourhand.aws.table import DynamoTable, Place
from hourhand.errors import HourhandError, Unreadable
from hourhand.model import (
    FORMAT_VERSION,
    Delivery,
    DeliveryKey,
    Lane,
    Note,
    NoteKey,
    Subscription,
    SubscriptionKey,
    changed,
)
from hourhand.ports import Migrated, Page
from hourhand.records.decoding import Decoder, ledger_rows
from hourhand.records.notes import LAYOUT, Layout
from hourhand.records.unreadable import set_aside
from hourhand.records.writes import read_note

LAYOUT_SECONDS = 60

T = TypeVar("T")


class DynamoStore:
    """Opening one checks the tables' format, and records how many shards it will write to."""

    def __init__(
        self, clients: Clients, *, subscriptions: str, deliveries: str, notes: str, shards: int
    ) -> None:
        self.subscriptions: DynamoTable[SubscriptionKey, Subscription] = DynamoTable(
            clients,
            subscriptions,
            Decoder("subscriptions", Subscription, self._set_aside),
            schema.DUE,
            self._due_place,
        )
        self.deliveries: DynamoTable[DeliveryKey, Delivery] = DynamoTable(
            clients,
            deliveries,
            Decoder("deliveries", Delivery, self._set_aside),
            schema.LANES,
            self._lane_place,
        )
        self.notes: DynamoTable[NoteKey, Note] = DynamoTable(
            clients, notes, Decoder("notes", Note, self._set_aside)
        )
        self._clients = clients
        self._written_shards = shards
        self._agree_on_layout()

    @property
    def shards(self) -> int:
        """The most that any writer has ever used, so that lowering the setting orphans nothing."""
        if time.monotonic() - self._agreed > LAYOUT_SECONDS:
            self._agree_on_layout()
        return self._read_shards

    @property
    def format(self) -> int:
        return 2

    def migrate(self, deadline: float) -> Migrated:
        return Migrated(finished=True)

    def by_address(self, address: str, after: str | None, limit: int) -> Page[Subscription]:
        items, following = self.subscriptions.page(None, after, limit)
        return Page([each for each in items if each.to.lower() == address.lower()], following)

    def each_shard(self, read: Callable[[int], T]) -> list[T]:
        return self._clients.each(read, range(self.shards))

    def due(self, shard: int, until: datetime, after: str | None, limit: int) -> Page[Subscription]:
        page = self.subscriptions.indexed(str(shard), until, after, limit)
        return Page(self.subscriptions.decode(page.items).records, page.next)

    def lane(
        self, lane: Lane, report: str, shard: int, until: datetime, after: str | None, limit: int
    ) -> Page[DeliveryKey]:
        page = self.deliveries.indexed(_lane_part(lane, report, shard), until, after, limit)
        return Page(self.deliveries.keys(page.items), page.next)

    def ledger(self, key: SubscriptionKey, since: date) -> list[Delivery]:
        return ledger_rows(self.deliveries.under(key), since)

    def purge(self, now: datetime) -> None:
        """The tables' TTL does it."""

    def scrub(self) -> None:
        """DynamoDB keeps no copies but its backups, which age out."""

    def _set_aside(self, records: Sequence[Unreadable]) -> None:
        set_aside(self.notes, records)

    def _due_place(self, subscription: Subscription) -> Place | None:
        if subscription.look_at is None:
            return None
        return str(self._shard(subscription.key)), subscription.look_at

    def _lane_place(self, delivery: Delivery) -> Place | None:
        if (lane := delivery.lane) is None:
            return None
        key = delivery.key
        return _lane_part(lane, key.report, self._shard(key.subscription)), delivery.wake_at

    def _shard(self, key: SubscriptionKey) -> int:
        return zlib.crc32("\0".join(key).encode()) % self._written_shards

    def _agree_on_layout(self) -> None:
        while True:
            note = read_note(self, LAYOUT)
            stored = note or Layout(key=LAYOUT, format=FORMAT_VERSION, shards=0)
            if stored.format > FORMAT_VERSION:
                raise HourhandError(
                    f"These tables are in format {stored.format}, and this version of Hourhand "
                    f"knows formats up to {FORMAT_VERSION}. Upgrade Hourhand."
                )
            layout = changed(stored, shards=max(stored.shards, self._written_shards))
            if layout.shards == stored.shards or self.notes.swap([(note, layout)])[0]:
                self._read_shards: int = layout.shards
                self._agreed = time.monotonic()
                return


def _lane_part(lane: Lane, report: str, shard: int) -> str:
    return f"{lane}#{report}#{shard}"
