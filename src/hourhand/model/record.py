"""The note, and what is common to records of all three tables."""

from typing import Any, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from hourhand.model.delivery import Delivery
from hourhand.model.keys import NoteKey
from hourhand.model.stamps import Instant, new_stamp
from hourhand.model.subscription import Subscription


class Note(Struct, frozen=True, kw_only=True):
    """A small shared fact, such as a halt or a suppression. `records.notes` has each kind."""

    key: NoteKey
    expires_at: Instant | None = None
    stamp: int = field(default_factory=new_stamp)
    unknown: dict[str, Any] = {}


Record = TypeVar("Record", bound=Subscription | Delivery | Note)


def changed(record: Record, **fields: Any) -> Record:
    """The record's next version: these fields replaced, under a new stamp."""
    return replace(record, stamp=new_stamp(), **fields)
