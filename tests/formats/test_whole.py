"""A store that release 0.1.0 wrote keeps its promises, before a migration and after it."""

import json
import math
from collections import Counter
from dataclasses import replace
from datetime import timedelta
from functools import partial

import msgspec
import pytest

from hourhand.aws.store import DynamoStore
from hourhand.clock import VirtualClock
from hourhand.links import Links
from hourhand.local.wiring import Machine
from hourhand.model import DeliveryKey, Pack, State, Status, SubscriptionKey
from hourhand.observers import Observers
from hourhand.project import load_project
from hourhand.records.notes import EVENTS
from hourhand.records.unreadable import unreadable_records
from hourhand.service import subscriptions
from hourhand.service.health import switch
from hourhand.service.privacy import suppressions
from hourhand.service.subscriptions.drafts import parse_draft
from hourhand.service.views import delivery_view, subscription_view
from hourhand.simulator.simulation import Simulation
from hourhand.transfer.exporter import export_rows
from hourhand.web.recipient.page import respond
from tests.contract.records import walk
from tests.support import format1
from tests.support.stores import clients_of

SEEN = format1.manifest()
TODAY = format1.now().date()


class Opened:
    def __init__(self, kind, folder):
        fill = format1.sqlite_project if kind == "sqlite" else format1.project
        machine = Machine(load_project(fill(folder)), VirtualClock(format1.now()))
        self.store, self.links = machine.store, Links(machine.secrets)
        if kind != "sqlite":
            clients = clients_of(kind)
            names = format1.dynamo_tables(clients)
            self.store = DynamoStore(clients, **names, shards=format1.shards())
            packs = [msgspec.json.decode(job, type=Pack) for job in format1.jobs()]
            machine.queue.put(packs, format1.now())
        self.engine = replace(machine.engine, store=self.store, observer=Observers())

    def records(self, table, group=None):
        return walk(partial(getattr(self.store, table).page, group), 1000)

    def follow(self, link, method="GET", form=b""):
        token, kind = link.rpartition("/")[2], "application/x-www-form-urlencoded"
        return respond(self.engine, self.links, method, token, kind, form)

    def save(self, account, **fields):
        given = {"account": account, "report": "daily", "to": f"{account}@example.com"}
        given |= {"zone": "UTC", "every": "day", "at": "09:00"} | fields
        subscriptions.put(self.engine, parse_draft(given, self.engine.reports))

    def status(self, account):
        return subscriptions.get(self.engine, SubscriptionKey(account, "daily")).status

    def run(self):
        """Through 09:00, and again once the provider's hold is over. Gives each mail's copies."""
        simulation, now = Simulation(self.engine), format1.now()
        try:
            simulation.run_until(now + timedelta(minutes=7))
            simulation.outage(now + timedelta(minutes=50))
            simulation.run_until(now + timedelta(minutes=53))
        finally:
            simulation.loop.close()
        return simulation.provider.received


@pytest.fixture(params=["sqlite", "dynalite"])
def kind(request):
    return request.param


@pytest.fixture(params=[1, 2], ids=["as it was", "migrated"])
def opened(request, kind, tmp_path, monkeypatch):
    monkeypatch.setattr("hourhand.aws.migration.CLOCK_MARGIN", 0)  # No other process writes.
    opened = Opened(kind, tmp_path)
    if request.param == 2:
        assert opened.store.migrate(math.inf).finished
    yield opened
    assert opened.store.format == request.param
    assert unreadable_records(opened.store) == []


def assert_shows(views, seen):
    """Later releases show more fields, and nothing that was shown has changed."""
    views = json.loads(msgspec.json.encode(list(views)))
    assert len(views) == len(seen)
    assert [row for row in seen if not any(_within(row, each) for each in views)] == []


def _within(seen, view):
    if isinstance(seen, dict) and isinstance(view, dict):
        return all(_within(value, view.get(name)) for name, value in seen.items())
    return seen == view


def once_finished(seen):
    """The release called a spent one-off active for ever."""
    return [row | {"status": "finished"} if row.get("account") == "once" else row for row in seen]


def test_it_shows_all_that_it_showed(opened):
    engine, stored = opened.engine, opened.records("subscriptions")

    shown = [subscription_view(engine, each) for each in stored]
    assert_shows(shown, once_finished(SEEN["subscriptions"]) + SEEN["deleted"])
    assert_shows(map(delivery_view, opened.records("deliveries")), SEEN["deliveries"])
    assert_shows(suppressions.page(engine, None, 1000).items, SEEN["suppressions"])
    assert_shows(switch.holds(engine), SEEN["holds"])
    assert_shows(opened.records("notes", EVENTS.name), SEEN["events"])
    assert_shows(export_rows(engine), once_finished(SEEN["export"]))
    found = walk(partial(opened.store.by_address, "PAT@example.com"), 1)
    assert sorted(each.key.label for each in found) == ["north", "süd/2"]


def test_the_links_in_its_sent_mail_work(opened):
    statuses = {mail["link"]: mail["page_status"] for mail in SEEN["mails"] if mail["link"]}
    assert {link: opened.follow(link).status for link in statuses} == statuses

    reply = opened.follow(format1.token("active"), "POST", b"List-Unsubscribe=One-Click")

    assert (reply.status, opened.status("active")) == (200, Status.UNSUBSCRIBED)


def test_what_was_owed_goes_out_once_and_nothing_goes_to_those_who_left(opened):
    left = ["unsubscribed", "deleted-opted-out", "erased-opted-out"]
    for account in [*left, "erased-bounced", "paused-by-recipient"]:
        opened.save(account)
    barred = {"bounced", "complained", "suppressed", "halted", "sending"}
    owed = {
        DeliveryKey.parse(row["key"])
        for row in SEEN["deliveries"]
        if row["state"] in ("pending", "claimed") and row["account"] not in barred
    }

    received = opened.run()

    assert len(owed) == 24
    assert {key: received[key] for key in owed} == dict.fromkeys(owed, 1)
    assert set(received.values()) == {1}
    assert not received.keys() & {DeliveryKey.parse(mail["key"]) for mail in SEEN["mails"]}
    got = Counter(key.account for key in received)
    silent = {*left, *barred, "erased", "erased-bounced", "paused-by-recipient", "paused-by-team"}
    assert got.keys() & silent == set()
    assert got["labels-opted-out"] == 1, "An opt-out of format 1 covers one subscription."
    assert {opened.status(account) for account in left} == {Status.UNSUBSCRIBED}
    states = {row.key.account: row.state for row in opened.records("deliveries") if _today(row)}
    assert (states["sending"], states["halted"]) == (State.UNKNOWN, State.PENDING)
    assert states["erased-bounced"] is states["suppressed"] is State.SKIPPED


def _today(row):
    return row.key.local_date == TODAY
