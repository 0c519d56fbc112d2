"""The provider's quota, which one worker reads for all: SES answers one call a second."""

import asyncio
from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from hourhand.clock import EPOCH
from hourhand.dispatch.controls import Controls
from hourhand.dispatch.rate import CAUTIOUS_QUOTA, sent_ever
from hourhand.dispatch.writes import value_of
from hourhand.model import Note, NoteKey, Quota
from hourhand.ports import Channel, Clock, Store

QUOTA = NoteKey("meta", "quota")

ASK_EVERY = timedelta(minutes=1)
ASK_AGAIN_AFTER = timedelta(seconds=10)
"""If the provider would not say, or whoever asked has died."""
TRUSTED_FOR = timedelta(minutes=5)
WAIT_FOR_ANSWER = timedelta(seconds=3)
LOOK_AGAIN_SECONDS = 0.1


class StoredQuota(msgspec.Struct, frozen=True):
    quota: Quota = CAUTIOUS_QUOTA
    read_at: datetime = EPOCH
    booked: int = 0
    """`rate.sent_ever` at that time, which tells how much of today's mail `quota` leaves out."""
    asked_at: datetime = EPOCH


class SharedQuota:
    def __init__(self, controls: Controls, store: Store, clock: Clock, channel: Channel) -> None:
        self._controls, self._store, self._clock, self._channel = controls, store, clock, channel
        self._seen: tuple[Note | None, StoredQuota] = None, StoredQuota()
        self._asking = asyncio.Lock()

    async def current(self) -> StoredQuota:
        """As of the latest reading of the controls."""
        if not _within(self._stored().read_at, self._clock.now(), ASK_EVERY):
            async with self._asking:
                await self._renew()
        return self._stored()

    def _stored(self) -> StoredQuota:
        note = self._controls.notes.get(QUOTA)
        if note is not self._seen[0]:
            self._seen = note, _read(note)
        return self._seen[1]

    async def _renew(self) -> None:
        if _is_due(self._stored(), self._clock.now()) and await self._volunteer():
            quota, booked = await asyncio.to_thread(self._ask)
            now = self._clock.now()
            if quota:
                news = StoredQuota(quota, now, booked, now)
                await self._controls.change(QUOTA, lambda _: _note(news))
            return
        # Someone else is asking. An old figure will not do while a new one is a moment away.
        while not _within(
            (stored := self._stored()).read_at, now := self._clock.now(), TRUSTED_FOR
        ):
            if not _within(stored.asked_at, now, WAIT_FOR_ANSWER):
                return
            await asyncio.sleep(LOOK_AGAIN_SECONDS)
            self._controls.forget()
            await self._controls.read()

    async def _volunteer(self) -> bool:
        mine: Note | None = None

        def asking(note: Note | None) -> Note | None:
            nonlocal mine
            stored, now = _read(note), self._clock.now()
            mine = _note(replace(stored, asked_at=now)) if _is_due(stored, now) else None
            return mine

        return await self._controls.change(QUOTA, asking) is mine

    def _ask(self) -> tuple[Quota | None, int]:
        quota = self._channel.quota()
        return quota, sent_ever(self._store, self._clock.now()) if quota and quota.per_day else 0


def _is_due(stored: StoredQuota, now: datetime) -> bool:
    return not (
        _within(stored.read_at, now, ASK_EVERY) or _within(stored.asked_at, now, ASK_AGAIN_AFTER)
    )


def _within(instant: datetime, now: datetime, span: timedelta) -> bool:
    """Either way, so that a time written by a wrong clock counts as old."""
    return abs(now - instant) < span


def _read(note: Note | None) -> StoredQuota:
    return value_of(note, StoredQuota, StoredQuota())


def _note(stored: StoredQuota) -> Note:
    return Note(key=QUOTA, value=msgspec.to_builtins(stored))
