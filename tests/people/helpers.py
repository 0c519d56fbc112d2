import io

from hourhand.model import SubscriptionKey
from hourhand.records.notes import EVENTS
from hourhand.service import subscriptions
from hourhand.service.privacy import accounts
from hourhand.transfer.exporter import export_rows, write_csv
from hourhand.transfer.importer import Options, import_file
from tests.support.links import Reader
from tests.support.world import KEY

ANN, BOB = "ann@example.com", "bob@elsewhere.test"

WAYS_TO_LOSE_IT = {
    "edit": lambda world: world.edit(to=BOB),
    "save": lambda world: None,
    "delete": lambda world: subscriptions.delete(world.engine, KEY),
    "erase": lambda world: accounts.erase(world.engine, "a1"),
}
"""What comes before `a1` is saved with another address."""


def key(account, label="", report="daily"):
    return SubscriptionKey(account, report, label)


def subscribed(world, account="a1", **fields):
    """Save one for Ann, and give her its link."""
    saved = world.save(account, **{"to": ANN} | fields)
    return Reader.of(world.engine, saved.subscription.key)


def listed(world):
    """Each status, by account and label."""
    found = subscriptions.listing(world.engine)
    return {each.key.account + each.key.label: each.status for each in found}


def stored(world):
    """`listed`, without the opt-outs that have yet to reach a subscription."""
    found = world.engine.store.subscriptions.page(None, None, 100).items
    return {each.key.account + each.key.label: each.status for each in found}


def told(world, what):
    notes = world.engine.store.notes.page(EVENTS.name, None, 100).items
    data = [note.data for note in notes if note.type == f"subscription.{what}"]
    return sorted(each["account"] + each["label"] for each in data)


def mailed(world):
    return sorted({each.account + each.label for each in world.provider.received})


def exported(world):
    write_csv(export_rows(world.engine), out := io.StringIO(newline=""))
    return out.getvalue()


def load(world, text, **options):
    return import_file(world.engine, io.BytesIO(text.encode()), Options(**options))
