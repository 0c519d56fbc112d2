"""The few notes that steer a report's sending, read together about once a second."""

import asyncio
from collections.abc import Callable, Sequence
from datetime import timedelta

from hourhand.dispatch.writes import update
from hourhand.model import Note, NoteKey
from hourhand.ports import Clock, Store

FRESH_FOR = timedelta(seconds=1)
"""Whoever changes one of these notes and then waits this long knows that all workers obey it."""
_NO_TIME = timedelta()


class Controls:
    def __init__(self, store: Store, clock: Clock, keys: Sequence[NoteKey]) -> None:
        self._store, self._clock, self._keys = store, clock, keys
        self._reading = asyncio.Lock()
        self._read_at = clock.now() - FRESH_FOR
        self.notes: dict[NoteKey, Note] = {}

    async def read(self) -> dict[NoteKey, Note]:
        if not self._fresh():
            async with self._reading:
                if not self._fresh():
                    began_at = self._clock.now()
                    self.notes = await asyncio.to_thread(self._store.notes.get, self._keys)
                    self._read_at = began_at
        return self.notes

    async def change(self, key: NoteKey, how: Callable[[Note | None], Note | None]) -> Note | None:
        """`writes.update`, whose result this worker sees at once."""
        async with self._reading:
            note = await asyncio.to_thread(update, self._store.notes, key, how)
            if note:
                self.notes[key] = note
            else:
                self.notes.pop(key, None)
        return note

    def forget(self) -> None:
        self._read_at = self._clock.now() - FRESH_FOR

    def _fresh(self) -> bool:
        return _NO_TIME <= self._clock.now() - self._read_at < FRESH_FOR
