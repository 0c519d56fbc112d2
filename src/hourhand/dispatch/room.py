"""Lets a delivery that may bring its process down run with no other beside it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from datetime import timedelta

from hourhand.clock import EPOCH
from hourhand.ports import Clock

BRIEF = timedelta(seconds=2)
REST_TIMES = 3
"""After one that kept the others out for longer, they get this many times as long."""


class Room:
    """Holds the deliveries in progress, of all reports. They come in in the order they asked."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._door, self._next_alone = asyncio.Lock(), asyncio.Lock()
        self._inside = 0
        self._empty = asyncio.Event()
        self._resting = EPOCH, EPOCH

    def enter(self, *, alone: bool) -> AbstractAsyncContextManager[bool]:
        """Gives False to one that must be alone, if it is the others' turn."""
        return self._alone() if alone else self

    async def __aenter__(self) -> bool:
        async with self._door:
            self._inside += 1
        return True

    async def __aexit__(self, *_: object) -> None:
        self._inside -= 1
        if not self._inside:
            self._empty.set()

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[bool]:
        async with self._next_alone:
            began_at = self._clock.now()
            if self._resting[0] <= began_at < self._resting[1]:
                yield False
                return
            async with self._door:
                if self._inside:
                    self._empty.clear()
                    await self._empty.wait()
                yield True
            if (now := self._clock.now()) - began_at > BRIEF:
                self._resting = now, now + REST_TIMES * (now - began_at)
