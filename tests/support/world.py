"""A project on a virtual clock, for tests of dispatch and the service."""

from collections import Counter
from dataclasses import replace
from datetime import datetime
from functools import partial

import pytest

from hourhand.dispatch.worker import Worker
from hourhand.model import Policy, Settings, SubscriptionKey
from hourhand.observers import Observers
from hourhand.ports import pages
from hourhand.service import subscriptions
from hourhand.service.subscriptions.drafts import parse_draft
from hourhand.simulator.provider import Provider
from hourhand.simulator.simulation import Simulation, virtual_engine

KEY = SubscriptionKey("a1", "daily")
LOOPS = []
"""Of the present test's worlds. They are closed after it."""

on_each_platform = pytest.mark.parametrize("platform", ["machine", "aws"])


def at(text):
    """An instant in UTC. "01-04 09:00" is in 2027."""
    return datetime.fromisoformat(("" if text[2] != "-" else "2027-") + text + "+00:00")


def fields(account="a1", **changes):
    """A subscription to `daily` at 09:00 UTC."""
    base = {"account": account, "report": "daily", "to": f"{account}@example.com"}
    return base | {"zone": "UTC", "every": "day", "at": "09:00"} | changes


def ledger(engine):
    read = partial(engine.store.deliveries.page, None, limit=1000)
    return sorted((row for page in pages(read) for row in page), key=lambda row: row.key)


class Observed(Observers):
    def __init__(self):
        super().__init__()
        self.totals = Counter()

    def measure(self, measure, value, report=None):
        self.totals[measure] += value


class World(Simulation):
    """Starts at midnight on Monday 4 January 2027. Other keywords are the policy of `daily`.

    `others` names more reports, with default policies.
    """

    def __init__(
        self,
        start="01-04 00:00",
        *,
        store=None,
        settings=None,
        composer=None,
        through=None,
        platform="machine",
        others=(),
        per_second=None,
        seconds_each=0,
        **policy,
    ):
        reports = {"daily": Policy(name="daily", **policy)}
        reports |= {name: Policy(name=name) for name in others}
        engine = virtual_engine(at(start), reports, store, Settings(**(settings or {})), platform)
        self.observed = Observed()
        channels = through and {"email": through, "webhook": through}
        provider = Provider(engine.clock, per_second, seconds_each)
        super().__init__(replace(engine, observer=self.observed), composer, channels, provider)
        LOOPS.append(self.loop)

    def measured(self, measure):
        return self.observed.totals[measure]

    def draft(self, account, **changes):
        if self.engine.reports["daily"].channel == "webhook":
            changes.setdefault("to", f"https://hooks.example.com/{account}")
        return parse_draft(fields(account, **changes), self.engine.reports)

    def save(self, account="a1", **changes):
        return subscriptions.put(self.engine, self.draft(account, **changes))

    def save_many(self, count, prefix="a", **changes):
        drafts = [self.draft(f"{prefix}{n}", **changes) for n in range(count)]
        return subscriptions.save(self.engine, drafts)

    def edit(self, **changes):
        return subscriptions.edit(self.engine, KEY, changes)

    def deliver(self, keys, deadline, worker=None):
        """Hand jobs to a worker, a new one unless it is given. Returns what it left."""
        worker = worker or Worker(self.engine, self.composer, self.channels)
        return self.loop.run(worker.deliver("daily", keys, deadline))

    def until(self, text):
        self.run_until(at(text))
        return self

    @property
    def subscription(self):
        return subscriptions.get(self.engine, KEY)

    @property
    def rows(self):
        return ledger(self.engine)

    @property
    def outcomes(self):
        """Such as ["01-04 sent", "01-05 skipped expired"]."""
        return [f"{r.key.local_date:%m-%d} {r.state} {r.reason or ''}".strip() for r in self.rows]

    @property
    def sent(self):
        """Each copy that the provider took, as "01-04" or, past the first slot, "01-04/1"."""
        keys = sorted(self.provider.received.elements())
        return [f"{key.local_date:%m-%d}" + (f"/{key.slot}" if key.slot else "") for key in keys]


def due_now(count=1, **options):
    """A world at the due instant, and the keys of its jobs."""
    world = World(**options)
    world.save_many(count) if count > 1 else world.save()
    return world, [row.key for row in world.until("01-04 09:00").rows]
