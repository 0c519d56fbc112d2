"""Which reports have work put off, so that a tick asks about those and no others.

A mark is only a hint. Reconcile looks at every report, and marks those that a writer did not.
"""

from datetime import datetime, timedelta

from hourhand.dispatch.writes import read_note, update
from hourhand.model import Note, NoteKey
from hourhand.ports import Store

WAITING = NoteKey("meta", "waiting")
"""For each report that may have rows in the waiting lane, when that was last said."""
DEFERRED = NoteKey("meta", "deferred")
"""For each report, when a worker last hid one of its messages in the queue."""

MARK_AGAIN_AFTER = timedelta(minutes=1)
CLEAR_AFTER = timedelta(minutes=5)
"""By then the index shows every row whose writer found the mark fresh and left it alone."""
DEFERRED_FOR = timedelta(minutes=20)
"""Longer than a worker may hide a message."""


def mark_waiting(store: Store, report: str, now: datetime) -> None:
    """Call after putting rows in the report's waiting lane."""
    _mark(store, WAITING, report, now)


def mark_deferred(store: Store, report: str, now: datetime) -> None:
    """Call while hiding the report's messages, so that their jobs are not taken for lost."""
    _mark(store, DEFERRED, report, now)


def waiting_reports(store: Store) -> dict[str, datetime]:
    """The marked reports, and when each was marked."""
    return _marks(read_note(store, WAITING))


def is_deferring(store: Store, report: str, now: datetime) -> bool:
    return _within(DEFERRED_FOR, _marks(read_note(store, DEFERRED)).get(report), now)


def may_clear(marked_at: datetime, now: datetime) -> bool:
    return not _within(CLEAR_AFTER, marked_at, now)


def clear_waiting(store: Store, report: str, marked_at: datetime) -> None:
    """Take away the mark that was read before the lane was found empty, and no later one."""

    def cleared(note: Note | None) -> Note | None:
        if note is None or _marks(note).get(report) != marked_at:
            return None
        return Note(key=WAITING, value={k: v for k, v in note.value.items() if k != report})

    update(store.notes, WAITING, cleared)


def _mark(store: Store, key: NoteKey, report: str, now: datetime) -> None:
    def marked(note: Note | None) -> Note | None:
        if _within(MARK_AGAIN_AFTER, _marks(note).get(report), now):
            return None
        return Note(key=key, value={**(note.value if note else {}), report: now.isoformat()})

    update(store.notes, key, marked)


def _marks(note: Note | None) -> dict[str, datetime]:
    return {name: datetime.fromisoformat(at) for name, at in note.value.items()} if note else {}


def _within(span: timedelta, marked_at: datetime | None, now: datetime) -> bool:
    """On either side of now: a mark made by a clock that was far ahead must not last until then."""
    return marked_at is not None and abs(now - marked_at) < span
