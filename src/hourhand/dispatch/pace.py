"""The send rate and the daily cap, which all workers keep together."""

from collections import deque
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from hourhand.dispatch.engine import Engine
from hourhand.dispatch.writes import instant, update
from hourhand.model import Note, NoteKey, Quota, Settings
from hourhand.ports import Channel

PACE = NoteKey("meta", "pace")
SHARE = 0.8
"""Of the provider's quota. The rest is left for the team's other mail."""
CAUTIOUS_QUOTA = Quota(per_second=1)
"""Stands in until the provider has given its own: the rate of SES's sandbox."""
BLOCK = timedelta(seconds=3)
"""How much sending time a worker reserves with one write."""
FIRST_BLOCK = 10
STALE = timedelta(seconds=1)
BUCKET_SECONDS = 3600
DAY_SECONDS = 86400


def limits(settings: Settings, quota: Quota) -> Quota:
    """The project's own limits, or else its share of the provider's."""
    return Quota(
        settings.send_rate or (quota.per_second and quota.per_second * SHARE),
        settings.daily_cap or (quota.per_day and max(int(quota.per_day * SHARE), 1)),
    )


class CapSpent(NamedTuple):
    until: datetime


class Pace:
    """Hands out instants at which one mail may go, from blocks reserved in the store."""

    def __init__(self, engine: Engine, channel: Channel) -> None:
        self._engine, self._channel = engine, channel
        self._slots: deque[datetime] = deque()
        self._counted_in = ""
        self._block = FIRST_BLOCK
        """Follows what this worker gets through: slots that it lets go by are lost to all."""
        self._whole_block = False
        self._unused = 0
        """Slots that sent nothing. The next reservation takes them off the day's count."""

    def take(self, now: datetime, wanted: int) -> datetime | CapSpent:
        """The next slot. `wanted` is how many mails the caller has left, this one included."""
        limit = limits(self._engine.settings, self._channel.quota() or CAUTIOUS_QUOTA)
        if not limit.per_second and not limit.per_day:
            return now
        # Slots that went by must not be spent in a burst.
        while limit.per_second and self._slots and self._slots[0] < now - STALE:
            self._slots.popleft()
            self._unused += 1
            self._block = max(self._block - 1, 1)
        if not self._slots and (spent := self._reserve(limit, now, wanted)):
            return spent
        slot = self._slots.popleft()
        if self._whole_block and not self._slots and now - slot < STALE / 2:
            self._block += max(self._block // 4, 1)
        return slot

    def give_back(self) -> None:
        self._unused += bool(self._counted_in)

    def _reserve(self, limit: Quota, now: datetime, wanted: int) -> CapSpent | None:
        step = timedelta(seconds=1 / limit.per_second if limit.per_second else 0)
        block = max(1, min(wanted, self._block, BLOCK // step if step else wanted))
        bucket = int(now.timestamp()) // BUCKET_SECONDS * BUCKET_SECONDS
        start, count = now, 0
        sent: dict[str, int] = {}

        def reserved(note: Note | None) -> Note | None:
            nonlocal start, count, sent
            # An hour's mail counts until all of that hour is a day old.
            hours = note.value["sent"] if note else {}
            sent = {hour: n for hour, n in hours.items() if int(hour) >= bucket - DAY_SECONDS}
            if self._counted_in in sent:
                sent[self._counted_in] = max(sent[self._counted_in] - self._unused, 0)
            count = min(block, limit.per_day - sum(sent.values())) if limit.per_day else block
            if count <= 0:
                return None
            start = max(now, instant(note, "free_at") or now)
            sent[str(bucket)] = sent.get(str(bucket), 0) + count
            free_at = start + step * count
            return Note(key=PACE, value={"free_at": free_at.isoformat(), "sent": sent})

        update(self._engine.store.notes, PACE, reserved)
        if count <= 0:
            frees = min(int(hour) for hour, n in sent.items() if n) + DAY_SECONDS + BUCKET_SECONDS
            return CapSpent(datetime.fromtimestamp(frees, UTC))
        self._slots.extend(start + step * n for n in range(count))
        self._whole_block = count == self._block
        self._counted_in, self._unused = str(bucket), 0
        return None
