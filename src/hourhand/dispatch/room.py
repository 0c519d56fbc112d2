"""Lets a delivery that may bring its process down run with no other beside it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager


class Room:
    """Holds the deliveries in progress, of all reports. They come in in the order they asked."""

    def __init__(self) -> None:
        self._door = asyncio.Lock()
        self._inside = 0
        self._empty = asyncio.Event()

    def enter(self, *, alone: bool) -> AbstractAsyncContextManager[None]:
        return self._alone() if alone else self

    async def __aenter__(self) -> None:
        async with self._door:
            self._inside += 1

    async def __aexit__(self, *_: object) -> None:
        self._inside -= 1
        if not self._inside:
            self._empty.set()

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        async with self._door:
            if self._inside:
                self._empty.clear()
                await self._empty.wait()
            yield
