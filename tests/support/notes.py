"""Notes as another version, or a wrong clock, might have left them."""

from hourhand.model import Note
from hourhand.records.writes import put_note


def plant(store, key, fields):
    """Store a note with exactly these fields, whether or not they make sense for its kind."""
    put_note(store, Note(key=key, unknown=fields))
