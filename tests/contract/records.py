"""Small valid records, to be varied by keyword."""

from datetime import UTC, date, datetime

from hourhand.model import Delivery, DeliveryKey, Note, NoteKey, Subscription, SubscriptionKey

NOW = datetime(2027, 3, 1, 7, tzinfo=UTC)
TODAY = date(2027, 3, 1)


def subscription(account="a", report="daily", label="", **fields):
    defaults = {"to": "a@example.com", "schedule": "{}", "changed_at": NOW, "owes_since": NOW}
    return Subscription(key=SubscriptionKey(account, report, label), **defaults | fields)


def delivery(account="a", report="daily", label="", day=TODAY, slot=0, request="", **fields):
    defaults = {"revision": 1, "zone": "Europe/Paris", "due_at": NOW, "wake_at": NOW}
    key = DeliveryKey(account, report, label, day, slot, request)
    return Delivery(key=key, **defaults | fields)


def note(kind="a", name="daily", **fields):
    return Note(key=NoteKey(kind, name), **{"unknown": {"n": [1, "é", None]}} | fields)


def insert(table, records):
    assert table.swap([(None, record) for record in records]) == [True] * len(records)
    return records


def walk(read, limit=100):
    """Every item of a paged listing."""
    items, after = [], None
    while True:
        page = read(after, limit)
        assert len(page.items) <= limit
        items += page.items
        if (after := page.next) is None:
            return items
