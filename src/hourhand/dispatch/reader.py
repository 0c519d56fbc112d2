"""Reads the rows, subscriptions and suppressions of a line of jobs, many in one request."""

import asyncio
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

from hourhand.dispatch.engine import Engine
from hourhand.model import Delivery, DeliveryKey, Subscription
from hourhand.records.controls import Controls
from hourhand.records.hashed import address_text
from hourhand.records.notes import LATEST_SUPPRESSION, SUPPRESSIONS
from hourhand.records.writes import read_apart

AT_ONCE = (10, 100)
"""The fewest and the most. A slow line is read in small parts, which are used before they age."""
FRESH_FOR = timedelta(seconds=5)
"""How old a reading may be when its delivery begins."""


class Reading(NamedTuple):
    row: Delivery
    subscription: Subscription | None
    unreadable: bool
    """Its subscription, or the suppression of its address, cannot be read."""
    address: str
    """In lower case."""
    suppressed: bool
    suppressions: int
    """The stamp of the latest suppression of anyone, before this was read."""


class Reader:
    def __init__(self, engine: Engine, controls: Controls) -> None:
        self._engine, self._controls = engine, controls
        self._unread: dict[DeliveryKey, None] = {}
        self._read: dict[DeliveryKey, tuple[datetime, Reading | None]] = {}
        self._at_once = AT_ONCE[1]
        self._reading = asyncio.Lock()

    def expect(self, keys: Iterable[DeliveryKey]) -> None:
        self._unread.update(dict.fromkeys(keys))

    def clear(self) -> None:
        self._unread.clear()
        self._read.clear()

    async def take(self, key: DeliveryKey) -> Reading | None:
        """None if the row has been erased, or is set aside as unreadable."""
        reading = await self.peek(key)
        del self._read[key]
        return reading

    async def peek(self, key: DeliveryKey) -> Reading | None:
        if not self._has_fresh(key):
            async with self._reading:
                if not self._has_fresh(key):
                    await self._read_from(key)
        return self._read[key][1]

    async def suppressed(self, reading: Reading) -> bool:
        """Whether its address has been suppressed since. Mostly nobody has, which costs no read."""
        if await self._latest_suppression(strict=True) == reading.suppressions:
            return False
        found = asyncio.to_thread(self._engine.hashed.find, SUPPRESSIONS, [reading.address])
        return bool(await found)

    async def _latest_suppression(self, *, strict: bool = False) -> int:
        note = (await self._controls.read(strict=strict)).get(LATEST_SUPPRESSION)
        return note.stamp if note else 0

    def _has_fresh(self, key: DeliveryKey) -> bool:
        found = self._read.get(key)
        return found is not None and abs(self._engine.clock.now() - found[0]) <= FRESH_FOR

    async def _read_from(self, key: DeliveryKey) -> None:
        if key in self._read:
            stale = dict.fromkeys(each for each in self._read if not self._has_fresh(each))
            self._read = {each: found for each, found in self._read.items() if each not in stale}
            self._unread = stale | self._unread
            self._at_once = max(self._at_once - len(stale), AT_ONCE[0])
        else:
            self._at_once = min(self._at_once * 3 // 2, AT_ONCE[1])
        self._unread.pop(key, None)
        keys = [key, *islice(self._unread, self._at_once - 1)]
        suppressions, now = await self._latest_suppression(), self._engine.clock.now()
        readings = await asyncio.to_thread(_read, self._engine, keys, suppressions)
        for each in keys:
            self._unread.pop(each, None)
            self._read[each] = now, readings.get(each)


def _read(engine: Engine, keys: list[DeliveryKey], suppressions: int) -> dict[DeliveryKey, Reading]:
    # Rows first: a subscription read afterwards is at least as new as whatever staged them.
    rows = read_apart(engine.store.deliveries, keys).found
    owners = read_apart(engine.store.subscriptions, [key.subscription for key in rows])
    addresses = {key: address_text(each.to) for key, each in owners.found.items()}
    suppressed = engine.hashed.find_apart(SUPPRESSIONS, addresses.values())
    readings = {}
    for key, row in rows.items():
        owner = key.subscription
        address = addresses.get(owner, "")
        readings[key] = Reading(
            row,
            owners.found.get(owner),
            owner in owners.unreadable or address in suppressed.unreadable,
            address,
            address in suppressed.found,
            suppressions,
        )
    return readings
