"""Counts of index entries, which stop at a limit so that a burst cannot make them slow."""

from collections.abc import Collection

from msgspec import Struct

from hourhand.clock import END_OF_TIME
from hourhand.model import DeliveryKey, Lane
from hourhand.ports import Page, Store

COUNT_UP_TO = 10_000
"""Index entries read for one figure, over all shards."""


class Count(Struct, frozen=True):
    number: int
    more: bool = False
    """Counting stopped here, and there may be more."""

    def __str__(self) -> str:
        return f"{self.number:,}{'+' if self.more else ''}"


NONE = Count(0)


def added(counts: Collection[Count]) -> Count:
    return Count(sum(each.number for each in counts), any(each.more for each in counts))


def per_shard(store: Store) -> int:
    return max(COUNT_UP_TO // store.shards, 1)


def lane_keys(store: Store, lane: Lane, report: str) -> list[Page[DeliveryKey]]:
    """Each shard's part of a lane, as far as the limit."""
    most = per_shard(store)
    return store.each_shard(lambda shard: store.lane(lane, report, shard, END_OF_TIME, None, most))


def lane_count(store: Store, lane: Lane, report: str) -> Count:
    return added([Count(len(keys), bool(more)) for keys, more in lane_keys(store, lane, report)])
