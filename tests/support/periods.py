"""A world that notes the period that each mail was rendered with."""

from dataclasses import replace

import msgspec

from hourhand.local.store import SqliteStore
from hourhand.model import Message, changed
from hourhand.reports.content import Request
from hourhand.simulator.simulation import Simulation
from tests.support.stores import new_store
from tests.support.world import World

_NEW_IN_FORMAT_2 = {
    "subscriptions": ("period_end_at", "period_floor_at", "doubt_until", "check_at", "finished_at"),
    "deliveries": ("period_start_at", "period_end_at"),
}


class Noting:
    def __init__(self):
        self.periods = {}
        self.meanwhile = []
        """Each is called once, while a worker renders."""

    def compose(self, subscription, delivery):
        self.periods[delivery.key] = Request.of(subscription, delivery).period
        while self.meanwhile:
            self.meanwhile.pop()()
        return Message(key=delivery.key, to=subscription.to, body=b"")


class Reporting(World):
    def __init__(self, start="01-04 00:00", kind=None, folder=None, **options):
        # The simulator's own store never purges.
        store = new_store(kind, folder, shards=1) if kind else SqliteStore(":memory:")
        super().__init__(start, store=store, composer=Noting(), **options)

    @property
    def covered(self):
        """What the provider took, in order of start, such as "01-03 00:00 to 01-04 00:00"."""
        periods = sorted(self.composer.periods[key][2:] for key in self.provider.received)
        return [f"{start:%m-%d %H:%M} to {end:%m-%d %H:%M}" for start, end in periods]

    def set_policy(self, **changes):
        """As a deployment would."""
        policy = msgspec.structs.replace(self.engine.reports["daily"], **changes)
        engine = replace(self.engine, reports={"daily": policy})
        Simulation.__init__(self, engine, self.composer, None, self.provider)

    def forget_format_2(self):
        """Leave the records as release 0.1.0 would have written them."""
        for name, fields in _NEW_IN_FORMAT_2.items():
            table, lost = getattr(self.engine.store, name), dict.fromkeys(fields)
            lost |= {"periods_restart": False} if name == "subscriptions" else {}
            table.swap([(old, changed(old, **lost)) for old in table.page(None, None, 99).items])
