"""The real clock, one that only moves when told to, and instants as numbers."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
END_OF_TIME = datetime.max.replace(tzinfo=UTC)


class SystemClock:
    def now(self) -> datetime:
        return datetime.now(UTC)

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class VirtualClock:
    def __init__(self, now: datetime) -> None:
        self._now = now
        self.suspend: Callable[[datetime], bool] = lambda until: False
        """Set by a simulation, which lets others run while a caller sleeps. False if it cannot."""

    def now(self) -> datetime:
        return self._now

    def sleep(self, seconds: float) -> None:
        until = self._now + timedelta(seconds=seconds)
        if not self.suspend(until):
            self._now = until

    def advance_to(self, instant: datetime) -> None:
        self._now = max(self._now, instant)


def within(span: timedelta, instant: datetime | None, now: datetime) -> bool:
    """On either side of now, so that a time written by a clock that was far ahead counts as old."""
    return instant is not None and abs(now - instant) < span


def micros(instant: datetime) -> int:
    """An instant as the stores index it."""
    return (instant - EPOCH) // timedelta.resolution
