"""The working tree, deployed over a stack of the first release while mail is on its way.

The tick then migrates its tables, with mail still on its way.

It needs git history and takes about six minutes, so only `make upgrade` runs it. The tests share
one stack and run in order, from the moment that the update ends. Mail keeps coming due for minutes
after that, and the last test accounts for all of it, and for whatever a test before it subscribed.
"""

import json
import os
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

import pytest
import urllib3

from hourhand.aws.upgrade import OLD_INVOCATIONS
from hourhand.model import changed
from tests.support.deployed import ACCOUNT, NAME, THIS_MACHINE, Site
from tests.support.emulators import ROOT
from tests.support.subscribing import address, fields

RELEASE = "a1e4970"
REPORT = "reminder"
SECOND = timedelta(seconds=1)
LOOK_AHEAD = "2m"
"""Longer than the update takes, so that jobs stay delayed in the queue through all of it."""
LEAD = 25 * SECOND
"""Time for an import to end before its first mail is due."""
STREAM = [seconds * SECOND for seconds in range(0, 240, 2)]
OPEN = ("pending", "claimed", "sending")


def now():
    return datetime.now(UTC)


def run(*command, folder, input=None):
    done = subprocess.run(command, cwd=folder, input=input, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def check_out(folder):
    """The release, with its own pinned libraries in the place that its cdk.json names."""
    folder.mkdir()
    run("tar", "-x", folder=folder, input=run("git", "archive", RELEASE, folder=ROOT))
    uv = (sys.executable, "-m", "uv")
    run(*uv, "venv", "-p", sys.executable, ".venv", folder=folder)
    run(*uv, "pip", "install", "-p", ".venv", "-r", "requirements.txt", "-e", ".", folder=folder)
    return folder


class Upgrade:
    """A stack, worked on with the command of whichever version is deployed."""

    def __init__(self, site):
        self.site = site
        self.release = check_out(site.folder / "release")
        self.program = self.release / ".venv/bin/hourhand"
        self.owed = {}
        """Each account that must get exactly one mail, and when that is due."""

    def deploy_release(self):
        """Also synthesizes the working tree, so that the update itself is short."""
        site, assembly = self.site, self.site.folder / "release.out"
        config = f'sender = "reports@example.com"\nlook_ahead = "{LOOK_AHEAD}"\n'
        (site.project / "hourhand.toml").write_text(config)
        settings = THIS_MACHINE | {"project": site.project, "stack": NAME}
        options = [f"--context={name}={value}" for name, value in settings.items()]
        with ThreadPoolExecutor() as pool:
            today = pool.submit(site.synth)
            site.cdk("synth", "--quiet", f"--output={assembly}", *options, folder=self.release)
            site.cdk("bootstrap", f"aws://{ACCOUNT}/us-east-1", folder=site.folder)
            site.cdk("deploy", f"--app={assembly}", "--require-approval=never", folder=self.release)
            today.result()
        site.restate_grants()
        site.aws["ses"].verify_email_identity(EmailAddress="reports@example.com")

    def update(self):
        self.before, self.stack_before = self.rows(), self.described()
        self.tables_before, self.code_before = self.tables(), self.code()
        with self.queues_unread():
            self.began_at = now()
            self.site.deploy()
            self.ended_at = now()
            self.site.restate_grants()
        self.program = Path(sys.executable).with_name("hourhand")
        self.after = self.rows()

    @contextmanager
    def queues_unread(self):
        """Lambda lets a running invocation finish through an update, and MiniStack ends it."""
        update = self.site.aws["lambda"].update_event_source_mapping
        mapping = self.site.resource("Lambda::EventSourceMapping", REPORT)
        update(UUID=mapping, Enabled=False)
        self.site.eventually(lambda: not self.queued("NotVisible"))
        yield
        update(UUID=self.site.resource("Lambda::EventSourceMapping", REPORT), Enabled=True)

    def hourhand(self, *arguments):
        """The rows that a command prints with --json."""
        command = (self.program, *arguments, "--json", "--stack", NAME)
        return [json.loads(line) for line in run(*command, folder=self.site.folder).splitlines()]

    def subscribe(self, due, **more):
        """Each account of `due` is owed a mail at its instant. `more` gives some other fields."""
        file = self.site.folder / "people.jsonl"
        rows = [fields(account, at) | more.get(account, {}) for account, at in due.items()]
        file.write_text("".join(json.dumps(row) + "\n" for row in rows))
        self.hourhand("import", file)
        assert now() < min(due.values()), "The import took so long that it missed a time."
        self.owed |= due

    def rows(self):
        """Each account's first delivery."""
        return {row["account"]: row for row in self.hourhand("history") if row["slot"] == 0}

    def mails(self, account):
        return self.site.mails(address(account))

    def follow(self, account, method):
        """Open the link in the account's mail or, with POST, unsubscribe by it in one click."""
        [link] = re.findall(r"https://\S+/r/\S+", self.mails(account)[0]["BodyText"])
        body = b"List-Unsubscribe=One-Click" if method == "POST" else None
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        resolve = socket.getaddrinfo
        with (
            # The emulator names the API under `.localhost`, which not every system resolves.
            mock.patch("socket.getaddrinfo", lambda _, *rest: resolve("127.0.0.1", *rest)),
            urllib3.PoolManager(ca_certs=str(self.site.authority), retries=False) as pool,
        ):
            return pool.request(method, link, body, headers=form)

    def status(self, account):
        [subscription] = self.hourhand("list", account)
        return subscription["status"]

    def queued(self, kind):
        """How many of the report's messages are "Delayed", "NotVisible" or, with "", ready."""
        sqs, name = self.site.aws["sqs"], f"ApproximateNumberOfMessages{kind}"
        [url] = [url for url in sqs.list_queues()["QueueUrls"] if f"-{REPORT}-" in url]
        return int(
            sqs.get_queue_attributes(QueueUrl=url, AttributeNames=[name])["Attributes"][name]
        )

    def described(self):
        [stack] = self.site.aws["cloudformation"].describe_stacks(StackName=NAME)["Stacks"]
        return stack

    def tables(self):
        client = self.site.aws["dynamodb"]
        names = client.list_tables()["TableNames"]
        return {name: client.describe_table(TableName=name)["Table"] for name in names}

    def in_format_1(self):
        """The first part of each such item's key. The layout note's is `store`."""
        scan = self.site.aws["dynamodb"].get_paginator("scan").paginate
        items = (item for name in self.tables() for item in scan(TableName=name).search("Items[]"))
        return [item["pk"]["S"] for item in items if "record" in item]

    def by_the_release(self, *arguments):
        command = (self.release / ".venv/bin/hourhand", *arguments, "--stack", NAME)
        return subprocess.run(command, cwd=self.site.folder, capture_output=True, text=True)

    def code(self):
        """The digest of what the tick runs."""
        name = self.site.resource("Lambda::Function", "HourhandTickFunction")
        return self.site.aws["lambda"].get_function_configuration(FunctionName=name)["CodeSha256"]


@pytest.fixture(scope="module")
def upgrade():
    site = Site()
    with mock.patch.dict(os.environ, site.environment):
        upgrade = Upgrade(site)
        upgrade.deploy_release()
        start = now().replace(microsecond=0) + LEAD
        stream = {f"stream-{number}": start + wait for number, wait in enumerate(STREAM)}
        # Each of these would get a second mail with the stream's last, but for unsubscribing.
        leavers = dict.fromkeys(["left_before", "leaves_after"], start)
        twice = {"at": f"{start:%H:%M:%S} {start + STREAM[-1]:%H:%M:%S}"}
        upgrade.subscribe(stream | leavers, **dict.fromkeys(leavers, twice))
        site.eventually(lambda: all(map(upgrade.mails, ["stream-1", *leavers])), 120)
        assert upgrade.follow("left_before", "POST").status == 200
        assert upgrade.queued("Delayed")
        upgrade.update()
        yield upgrade


def test_the_update_changes_the_code_and_keeps_every_output(upgrade):
    def outputs(stack):
        return {each["OutputKey"]: each["OutputValue"] for each in stack["Outputs"]}

    stack = upgrade.described()
    assert stack["StackStatus"] == "UPDATE_COMPLETE"
    assert upgrade.code() != upgrade.code_before
    assert outputs(stack).items() >= outputs(upgrade.stack_before).items()


def test_each_table_stays_with_its_indexes_and_gains_at_most_one(upgrade):
    """AWS refuses to change an index, or to add two at once. MiniStack does both."""

    def indexes(table):
        found = table.get("GlobalSecondaryIndexes", ())
        return {each["IndexName"]: (each["KeySchema"], each["Projection"]) for each in found}

    tables = upgrade.tables()
    for name, before in upgrade.tables_before.items():
        old, new = indexes(before), indexes(tables[name])
        assert tables[name]["TableId"] == before["TableId"]
        assert old.items() <= new.items()
        assert len(new) <= len(old) + 1


def test_a_link_that_the_release_sent_still_unsubscribes(upgrade):
    assert upgrade.follow("leaves_after", "GET").status == 200
    assert upgrade.status("leaves_after") == "active"
    assert upgrade.follow("leaves_after", "POST").status == 200
    assert upgrade.status("leaves_after") == "unsubscribed"
    assert upgrade.status("left_before") == "unsubscribed"


def test_the_release_can_take_the_tables_back_until_old_invocations_have_ended(upgrade):
    upgrade.site.invoke("Tick")
    layout = upgrade.site.stack.store.layout.read()
    assert (layout.format, bool(layout.deployed_at)) == (1, True), upgrade.site.logs("Tick")
    assert "unsubscribed" in upgrade.by_the_release("list", "leaves_after").stdout


def test_the_tick_then_migrates_the_tables_with_mail_in_flight(upgrade):
    site, layout = upgrade.site, upgrade.site.stack.store.layout
    site.invoke("Tick")  # The release's command has just dropped what the last one noted.
    layout.change(lambda note: changed(note, deployed_at=note.deployed_at - OLD_INVOCATIONS))
    rows = upgrade.rows()

    site.invoke("Tick")

    # One that the rule started may have got there first.
    site.eventually(lambda: layout.read().format == 2 and not layout.last.steps)
    in_flight = [account for account, row in rows.items() if row["state"] in OPEN]
    left = [account for account in in_flight if upgrade.owed[account] > now()]
    print(f"{len(in_flight)} rows were open when it began. {len(left)} were due after its end.")
    assert upgrade.in_format_1() == ["store"]
    found = site.stack.store.by_address(address("left_before").upper(), None, 10).items
    assert [each.key.account for each in found] == ["left_before"]
    assert upgrade.follow("stream-1", "POST").status == 200
    assert upgrade.status("stream-1") == "unsubscribed"
    assert "Upgrade Hourhand" in upgrade.by_the_release("list").stderr
    assert upgrade.hourhand("migrate")[0]["records"] == 0
    assert left, "The machine was so slow that no mail was in flight by then."


def test_the_update_met_mail_at_every_stage(upgrade):
    """Without this, a slow or a quick machine could leave the last test little to prove."""
    before, owed, ended_at = upgrade.before, upgrade.owed, upgrade.ended_at
    stages = {
        "sent before it": [each for each, row in before.items() if row["state"] == "sent"],
        "due during it": [each for each, at in owed.items() if upgrade.began_at < at < ended_at],
        "queued before it and due after": [each for each in before if owed[each] > ended_at],
        "staged after it": [each for each in owed if each not in upgrade.after],
    }
    counts = {stage: len(accounts) for stage, accounts in stages.items()}
    print(f"The update took {(ended_at - upgrade.began_at).seconds} s. Mail: {counts}")
    assert all(counts.values())


def test_every_mail_arrives_exactly_once_and_none_early(upgrade):
    site, owed = upgrade.site, upgrade.owed
    last = max(owed, key=owed.get)
    site.eventually(lambda: upgrade.mails(last), (owed[last] - now()).total_seconds() + 120)
    site.eventually(lambda: not any(row["state"] in OPEN for row in upgrade.hourhand("history")))
    # A job that is still queued could yet send a second copy.
    site.eventually(lambda: not any(map(upgrade.queued, ("", "Delayed", "NotVisible"))), 120)

    rows = upgrade.rows()
    assert {account: row["state"] for account, row in rows.items()} == dict.fromkeys(owed, "sent")
    assert {account: len(upgrade.mails(account)) for account in owed} == dict.fromkeys(owed, 1)
    for account, due_at in owed.items():
        assert datetime.fromisoformat(rows[account]["started_at"]) >= due_at
    for account, row in upgrade.before.items():
        if row["state"] == "sent":
            assert row.items() <= rows[account].items()
    assert upgrade.hourhand("audit") == []
    assert upgrade.in_format_1() == ["store"]
