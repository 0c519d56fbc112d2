"""What every stored record has: a stamp that is new on each write."""

import random
from datetime import datetime
from typing import Annotated, Protocol

from msgspec import Meta

FORMAT_VERSION = 2
"""Of a new store. Opening an older one leaves it as it is, until `Store.migrate` is called."""

Instant = Annotated[datetime, Meta(tz=True)]
"""A stored time with no offset makes its record unreadable: it could be compared with nothing."""

# Private, so that a data source which seeds `random` cannot make two stamps alike.
_stamps = random.Random()


def new_stamp() -> int:
    return _stamps.getrandbits(62) + 1


class Stamped(Protocol):
    @property
    def stamp(self) -> int: ...


def stamp_text(record: Stamped) -> str:
    """As text, because JavaScript would round a number this large."""
    return f"{record.stamp:016x}"
