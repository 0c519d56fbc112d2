"""Writes the files beside it: stores in format 1, by the code of the release that had it.

It runs against commit a1e4970 only, so its imports name that commit's modules. From the root of a
clone where `make tools` has run:

    release=$(mktemp -d)
    git archive a1e4970 | tar -x -C "$release"
    ln -s "$PWD/.tools" "$release/.tools"
    PYTHONPATH="$release/src:$release" .venv/bin/python tests/formats/format1/write.py

One story is played twice on a virtual clock, on SQLite and on dynalite, and both must look the same
to a user. No record is made by hand. Stamps are random, so every run changes the stores' files.
"""

# isort: skip_file

import email
import email.policy
import json
import re
import shutil
import tempfile
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from random import Random
from urllib.parse import urlencode

import msgspec

import tests.conftest  # noqa: F401 (dummy AWS keys)
from hourhand.aws import schema
from hourhand.aws.store import DynamoStore
from hourhand.clock import VirtualClock
from hourhand.dispatch.tick import scan_shard
from hourhand.dispatch.writes import pages
from hourhand.links import Links
from hourhand.local.simulation import Simulation
from hourhand.local.wiring import Machine
from hourhand.model import Answer, DeliveryKey, Outcome, Quota, State, SubscriptionKey
from hourhand.observers import Observers
from hourhand.pages.recipient import respond
from hourhand.project import load_project
from hourhand.reports import ReportComposer
from hourhand.service import accounts, actions, subscriptions, suppressions, switch
from hourhand.service.backfill import backfill
from hourhand.service.deliveries import Selection
from hourhand.service.drafts import parse_draft
from hourhand.service.feedback import record_feedback
from hourhand.service.send_now import send_now
from hourhand.service.tally import Tally
from hourhand.service.views import delivery_view, subscription_view
from hourhand.transfer.exporter import export_rows
from tests.support.stores import clients_of, create_tables

HERE = Path(__file__).parent
SHARDS = 2
SECRETS = '{"seed": "a dummy seed for format 1"}\n'
ODD_ACCOUNT = 'zoë/1 "#&%'
PARAMS = {
    "float": 0.1,
    "whole_float": 2.0,
    "tiny": 1e-300,
    "huge": 1.5e300,
    "big": 2**53 + 1,
    "bigger": 10**40 + 1,
    "negative": -7,
    "null": None,
    "empty": "",
    "": "an empty name",
    "flag": False,
    "nested": [[1, [2.5, None]], [], {"deep": [""], "none": {}}],
    "größe": "日本語 🚚",
}
NOTE_KINDS = {
    *("erased", "event", "halt", "hold", "owner", "request", "shard", "suppression", "tally"),
    *("calendar", "hash_key", "pace", "watermark"),
}


def at(text):
    """An instant in December 2026, in UTC. The 14th is a Monday."""
    return datetime.fromisoformat(f"2026-12-{text}+00:00")


def dated(account, day, report="daily"):
    return DeliveryKey(account, report, "", at(f"{day} 00:00").date(), 0)


class Killed(BaseException):
    """The worker's process ends here."""


class Steady(Random):
    """The same jitter on both stores, however often each draws."""

    def random(self):
        return 0.5


class Story:
    """A project on a virtual clock. It is also the provider, and stands before the composer."""

    def __init__(self, folder, store=None):
        self.folder = shutil.copytree(HERE / "project", folder)
        (folder / ".hourhand").mkdir()
        (folder / ".hourhand/secrets.json").write_text(SECRETS)
        shutil.copytree(folder / "reports/daily", folder / "reports/retired")
        self.clock, self.store, self.machine = VirtualClock(at("14 00:00")), store, None
        self.answers, self.taken = {}, []
        self.start()

    def start(self):
        """Read the project, as a new process would."""
        if self.machine:
            self.machine.store.database.close()
        self.machine = machine = Machine(load_project(self.folder), self.clock)
        store = self.store or machine.store
        observer = Observers(Tally(store, self.clock))
        self.engine = replace(machine.engine, store=store, observer=observer, random=Steady())
        self.links = Links(machine.secrets)
        self.composer = ReportComposer(
            machine.project, machine.secrets, machine.public_url, clock=self.clock
        )
        self.simulation = Simulation(self.engine, self, {"email": self, "webhook": self})

    def compose(self, subscription, delivery):
        if delivery.key == dated("claimed", 17, "statement"):
            raise Killed
        return self.composer.compose(subscription, delivery)

    def send(self, message):
        outcome = self.answers.get(message.key.account)
        outcome = outcome or Outcome(Answer.ACCEPTED, provider_id=f"id-{message.key.digest[:8]}")
        if outcome.answer in (Answer.ACCEPTED, Answer.UNKNOWN):
            self.taken.append((self.clock.now(), message))
        if message.key == dated("sending", 17):
            raise Killed
        return outcome

    def quota(self):
        return Quota()

    def until(self, text):
        while self.clock.now() < at(text):
            with suppress(Killed):
                self.simulation.run_until(at(text))

    def put(self, account, report="daily", **fields):
        usual = {"to": f"{account}@example.com", "zone": "UTC", "every": "day", "at": "09:00"}
        given = usual | {"account": account, "report": report} | fields
        subscriptions.put(self.engine, parse_draft(given, self.engine.reports))

    def follow(self, key, method="GET", **form):
        kind, body = "application/x-www-form-urlencoded", urlencode(form).encode()
        return respond(self.engine, self.links, method, self.links.token(key), kind, body)

    def recipient(self, account, report="daily", label="", **form):
        assert self.follow(SubscriptionKey(account, report, label), "POST", **form).status == 200

    def feedback(self, key, kind):
        [to] = {message.to for _, message in self.taken if message.key == key}
        record_feedback(self.engine, key, kind, self.clock.now(), [to], f"id-{key.digest[:8]}")

    def records(self, table):
        read = partial(getattr(self.engine.store, table).page, None, limit=1000)
        return sorted((each for page in pages(read) for each in page), key=lambda each: each.key)


def monday(story):
    """Everyone subscribes, and gets a first mail."""
    for account in (
        *("active", "paused-by-team", "paused-by-recipient", "unsubscribed", "deleted"),
        *("deleted-opted-out", "chosen", "readdressed", "readdressed-opted-out", "bounced"),
        *("soft-bounced", "complained", "suppressed", "erased", "erased-opted-out"),
        *("erased-bounced", "failed", "retried", "unknown", "resent", "cancelled", "edited"),
    ):
        story.put(account)
    story.put("active", "statement")
    story.put("empty", "statement", params={"empty": True})
    story.put("receipt", "receipt")
    story.put("set-aside", "retired")
    story.put("halted", "weekly", every="week", on="mon,thu", at="08:00")
    story.put("superseded", "alerts", at="01:00")
    story.put("once", every="once", start="2026-12-14")
    story.put(
        "moved", every="month", on="15", holidays="US", closed="2026-12-15", if_closed="after"
    )
    story.put("monthly", every="month", on="14", zone="America/New_York")
    story.put("twice", at="09:00 17:00", zone="Asia/Kolkata")
    story.put("cron", cron="30 9 * * 1-5", every=None, at=None)
    story.put("handed-over", last_sent="2026-12-15")
    story.put(ODD_ACCOUNT, to="zoe@bücher.example", name="Zoë Müller", locale="de", params=PARAMS)
    for account, to in (("labels", "Pat@example.com"), ("labels-opted-out", "Sam@example.com")):
        story.put(account, label="north", to=to)
        story.put(account, label="süd/2", to=to.lower())
    for account in ("webhook", "webhook-gone"):
        story.put(account, "hook", to=f"https://127.0.0.1:9/{account}?key=1")
    story.answers = {
        **dict.fromkeys(["failed", "retried"], Outcome(Answer.PERMANENT, "554 Refused")),
        **dict.fromkeys(["unknown", "resent"], Outcome(Answer.UNKNOWN, "No answer in time")),
        "webhook-gone": Outcome(Answer.PERMANENT, "410 Gone", gone=True),
    }
    story.until("14 10:00")
    story.answers = {}
    story.feedback(dated("active", 14), "delivered")
    story.feedback(dated("bounced", 14), "bounced")
    story.feedback(dated("erased-bounced", 14), "bounced")
    story.feedback(dated("soft-bounced", 14), "soft_bounced")
    story.feedback(dated("complained", 14), "complained")
    actions.act_on(story.engine, actions.Action.RETRY, dated("retried", 14))
    actions.act_on(story.engine, actions.Action.RESEND, dated("resent", 14))
    suppressions.suppress(story.engine, "suppressed@example.com")
    suppressions.suppress(story.engine, "Stranger@example.com")


def tuesday(story):
    """People and the team change things, while that day's mail is staged."""
    engine, key = story.engine, partial(SubscriptionKey, report="daily")
    story.until("15 08:55")
    subscriptions.pause(engine, key("paused-by-team"))
    story.recipient("paused-by-recipient", do="pause")
    story.recipient("chosen", do="save", zone="Europe/Paris", at="18:30")
    for account in ("unsubscribed", "deleted-opted-out", "erased-opted-out"):
        story.recipient(account, **{"List-Unsubscribe": "One-Click"})
    story.recipient("readdressed-opted-out", do="unsubscribe")
    story.recipient("labels-opted-out", label="north", do="unsubscribe")
    for account in ("deleted", "deleted-opted-out"):
        subscriptions.delete(engine, key(account))
    for account in ("readdressed", "readdressed-opted-out"):
        subscriptions.edit(engine, key(account), {"to": f"new-{account}@example.com"})
    subscriptions.edit(engine, key("edited"), {"every": "week", "on": "fri"})
    actions.act_on(engine, actions.Action.CANCEL, dated("cancelled", 15))
    for account in ("erased", "erased-opted-out", "erased-bounced"):
        accounts.erase(engine, account)
    send_now(engine, key("active"), "order/17")
    story.until("15 23:00")


def wednesday_and_thursday(story):
    """A report is removed and the service is down for a day. Then trouble, and the end."""
    shutil.rmtree(story.folder / "reports/retired")
    story.start()
    story.put("backfilled", "alerts", at="01:00")
    story.simulation.outage(at("17 02:00"))
    story.until("17 03:00")
    missed = at("16 00:00").date()
    for step in backfill(story.engine, Selection(account="backfilled", first=missed, last=missed)):
        assert not step.refused
    story.put("waiting", at="04:00")
    story.put("claimed", "statement", at="08:54:00")
    story.put("sending", at="08:54:05")
    story.answers["waiting"] = Outcome(Answer.RETRYABLE, "451 Try again later")
    for account in (f"held-{number}" for number in range(5)):
        story.put(account, "alerts", at="08:30")
        story.answers[account] = Outcome(Answer.THROTTLED, "454 Slow", "", timedelta(hours=1))
    switch.halt(story.engine, "weekly", "Wrong figures in the März data")
    story.until("17 08:54:10")
    # What a tick does with a shard that has more than a page of work.
    scan_shard(story.engine, 0, at("17 08:55"))


def play(folder, store=None):
    story = Story(folder, store)
    for day in (monday, tuesday, wednesday_and_thursday):
        day(story)
    assert {row.state for row in story.records("deliveries")} == set(State)
    keys = [note.key for note in story.records("notes")]
    kinds = {key.name if key.kind in ("meta", "store") else key.kind.split()[0] for key in keys}
    assert kinds == NOTE_KINDS | ({"layout"} if store else set()), kinds
    return story


def mails(story):
    """Every copy that the provider took, and where its link leads now."""
    stored = {each.key: each for each in story.records("subscriptions")}
    for taken_at, message in sorted(story.taken, key=lambda each: (each[1].key, each[0])):
        key, link = message.key.subscription, None
        if key.report != "hook":
            mail = email.message_from_bytes(message.body, policy=email.policy.default)
            link = re.sub(r"[<>\s]", "", mail["List-Unsubscribe"] or "") or None
        assert not link or story.links.open(link.rpartition("/")[2]) == key
        yield {
            **key._asdict(),
            "key": message.key.text,
            "taken_at": taken_at,
            "to": message.to,
            "link": link,
            "address_now": (stored[key].to or None) if key in stored else None,
            "page_status": link and story.follow(key).status,
        }


def seen(story):
    engine, stored = story.engine, story.records("subscriptions")
    events = [note.value for note in story.records("notes") if note.key.kind == "event"]
    views = {
        "subscriptions": [subscription_view(engine, each) for each in stored if not each.deleted],
        "deleted": [subscription_view(engine, each) for each in stored if each.deleted],
        "deliveries": [delivery_view(row) for row in story.records("deliveries")],
        "suppressions": suppressions.page(engine, None, 1000).items,
        "holds": switch.holds(engine),
        "events": events,
        "export": sorted(export_rows(engine), key=msgspec.json.encode),
        "mails": list(mails(story)),
    }
    return json.loads(msgspec.json.encode({"now": story.clock.now(), **views}))


def kept_copies(story):
    """With their expiry, which is a file's modification time and would not survive in git."""
    folder = story.folder / ".hourhand/artifacts"
    keys = {row.key.digest: row.key for row in story.records("deliveries")}
    return [
        {
            "key": keys[path.name].text,
            "path": path.relative_to(folder).as_posix(),
            "expires_at": datetime.fromtimestamp(path.stat().st_mtime, UTC).isoformat(),
            "body": path.read_bytes().decode(),
        }
        for path in sorted(folder.glob("*/*/*"))
    ]


def scanned(client, name):
    found = client.get_paginator("scan").paginate(TableName=name, ConsistentRead=True)
    items = [dict(sorted(item.items())) for page in found for item in page["Items"]]
    return sorted(items, key=lambda item: (item["pk"]["S"], item["sk"]["S"]))


def dump(name, sections):
    """JSON with one record on each line, for grep and for diffs."""
    line = partial(json.dumps, ensure_ascii=False)

    def text(value):
        if isinstance(value, list):
            return "[\n" + ",\n".join(map(line, value)) + "\n]"
        return line(value)

    body = ",\n".join(f"{line(title)}: {text(value)}" for title, value in sections.items())
    (HERE / name).write_text(f"{{\n{body}\n}}\n", "utf-8")


def main(scratch):
    clients = clients_of("dynalite")
    names = create_tables(clients)
    local = play(scratch / "sqlite")
    stack = play(scratch / "dynamodb", DynamoStore(clients, **names, shards=SHARDS))
    manifest, other = seen(local), seen(stack)
    for title, section in manifest.items():
        assert section == other[title], [each for each in section if each not in other[title]]

    dump("manifest.json", manifest)
    dump("artifacts.json", {"copies": kept_copies(local)})
    jobs = stack.machine.store.database.rows("SELECT body FROM jobs ORDER BY id")
    tables = {
        "shards": SHARDS,
        "definitions": [schema.definition(*each) for each in schema.TABLES.items()],
        **{table: scanned(clients["dynamodb"], name) for table, name in names.items()},
        "jobs": [json.loads(body) for (body,) in jobs],
    }
    dump("dynamodb.json", tables)
    (HERE / "secrets.json").write_text(SECRETS)
    local.machine.store.database.close()
    assert not local.machine.path.with_name("hourhand.db-wal").exists()
    shutil.copyfile(local.machine.path, HERE / "hourhand.db")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
