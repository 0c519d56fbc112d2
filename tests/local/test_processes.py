"""Real `hourhand run` processes that share a file, against real SMTP servers."""

import random
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from hourhand.clock import VirtualClock
from hourhand.dispatch.transitions import waiting
from hourhand.local.wiring import Machine
from hourhand.model import Policy
from hourhand.project import init_project, load_project
from hourhand.records.waiting import mark_waiting
from hourhand.service import subscriptions
from hourhand.service.subscriptions.drafts import parse_draft
from tests.support.cli import Cli
from tests.support.processes import running, soon, wait_until
from tests.support.servers import LimitedSmtpServer, SmtpServer
from tests.support.world import fields, ledger

IN_FLIGHT = Policy(name="").concurrency


@pytest.fixture
def cli(tmp_path):
    init_project(tmp_path)
    config = tmp_path / "hourhand.toml"
    config.write_text('lease = "4s"\n' + config.read_text())
    return Cli(tmp_path)


def subscribe(cli, count, due_at, report="daily-summary"):
    machine = Machine(load_project(cli.folder), VirtualClock(due_at - timedelta(minutes=1)))
    people = [fields(f"{report}{n}", report=report, at=f"{due_at:%H:%M:%S}") for n in range(count)]
    subscriptions.save(machine.engine, [parse_draft(p, machine.engine.reports) for p in people])
    return machine.engine


def slow_server(seconds):
    return SmtpServer({"DATA": lambda _: time.sleep(seconds())})


def received(*servers):
    return Counter(mail.recipients[0].partition("@")[0] for s in servers for mail in s.mails)


def test_killing_one_of_two_processes_again_and_again_sends_nothing_twice(cli):
    engine, chance, kills = subscribe(cli, 2000, soon(0)), random.Random(1), []
    with (
        slow_server(lambda: 0.04 if len(kills) < 8 else 0) as steady,
        SmtpServer() as doomed,
        running(cli, HOURHAND_SMTP_URL=steady.url),
    ):
        while len(kills) < 8:
            with running(cli, HOURHAND_SMTP_URL=doomed.url) as victim:
                target = len(doomed.mails) + chance.randint(1, 40)
                while len(doomed.mails) < target and len(received(steady, doomed)) < 1800:
                    time.sleep(0.001)
                victim.kill()
                victim.wait()
                kills.append(datetime.now(UTC))
        wait_until(lambda: time.sleep(0.5) or not any(row.open for row in ledger(engine)))

    copies, rows = received(steady, doomed), ledger(engine)
    unknown = [row for row in rows if row.state == "unknown"]
    assert set(copies.values()) == {1}
    assert len(rows) == 2000
    assert all(row.key.account in copies for row in rows if row.state != "unknown")
    assert {row.state for row in rows} == {"sent", "unknown"}
    assert not {row.key.account for row in unknown} & set(received(steady))
    by_kill = Counter(next(at for at in kills if row.started_at <= at) for row in unknown)
    assert max(by_kill.values()) <= IN_FLIGHT


def test_sigterm_finishes_the_sends_in_flight_and_the_next_run_sends_the_rest(cli):
    engine, stopped = subscribe(cli, 300, soon(0)), False
    with slow_server(lambda: 0 if stopped else 0.02) as server:
        with running(cli, HOURHAND_SMTP_URL=server.url) as process:
            wait_until(lambda: len(server.mails) >= 15)
            process.terminate()
            assert process.wait(30) == 0
        states, stopped = Counter(row.state for row in ledger(engine)), True
        assert states == {"sent": len(server.mails), "pending": 300 - len(server.mails)}

        with running(cli, HOURHAND_SMTP_URL=server.url):
            wait_until(lambda: all(row.state == "sent" for row in ledger(engine)))

    assert Counter(received(server).values()) == {1: 300}


def test_a_server_that_allows_three_connections_gets_every_mail_with_none_put_off(cli):
    engine = subscribe(cli, 500, soon(0))

    def all_sent():
        rows = ledger(engine)
        assert not any(row.reason for row in rows)
        return sum(row.state == "sent" for row in rows) == 500

    with LimitedSmtpServer(3) as server, running(cli, HOURHAND_SMTP_URL=server.url):
        wait_until(all_sent)
    assert len(server.recipients) == len(set(server.recipients)) == 500
    assert server.turned_away


SOURCE = """
import pathlib, time

def fetch(request):
    folder = pathlib.Path(__file__).parents[2]
    (folder / f"asked-{request.account}").touch()
    while request.account %s and not (folder / "go").exists():
        time.sleep(0.02)
    return {}
"""


def add_report(cli, name, hangs):
    folder = cli.folder / "reports" / name
    folder.mkdir()
    files = {"report.toml": "", "subject.txt": "Hi", "body.txt": "Hi", "source.py": SOURCE % hangs}
    for file, text in files.items():
        (folder / file).write_text(text)
    config = cli.folder / "hourhand.toml"
    config.write_text(config.read_text().replace('lease = "4s"', ""))


def test_a_hung_source_keeps_to_its_cap_and_delays_no_other_report(cli):
    add_report(cli, "hung", hangs="!= ''")
    subscribe(cli, 300, soon(0), "hung")
    with (
        SmtpServer() as server,
        running(cli, HOURHAND_SMTP_URL=server.url),
        running(cli, HOURHAND_SMTP_URL=server.url),
    ):
        wait_until(lambda: len(list(cli.folder.glob("asked-*"))) >= IN_FLIGHT)
        subscribe(cli, 50, soon(1))
        wait_until(lambda: len(server.mails) == 50)
        assert len(list(cli.folder.glob("asked-*"))) == IN_FLIGHT

        (cli.folder / "go").touch()
        wait_until(lambda: len(server.mails) == 350)


def test_one_slow_delivery_delays_no_later_one_of_its_report(cli):
    add_report(cli, "fleet", hangs="== 'fleet0'")
    engine = subscribe(cli, 1, soon(0), "fleet")
    with SmtpServer() as server, running(cli, HOURHAND_SMTP_URL=server.url):
        wait_until((cli.folder / "asked-fleet0").exists)
        later = fields("later", report="fleet", at=f"{soon(2):%H:%M:%S}")
        cli.ok(
            "put", "later", "fleet", *[f"--{k}={later[k]}" for k in ("to", "zone", "every", "at")]
        )
        wait_until(lambda: server.mails)

        assert {r.key.account: r.state for r in ledger(engine)}["fleet0"] == "claimed"


def test_an_account_whose_calls_hang_past_the_timeout_keeps_only_itself_waiting(cli):
    add_report(cli, "fleet", hangs="== 'fleet0'")
    (cli.folder / "reports/fleet/report.toml").write_text('timeout = "1s"\nconcurrency = 1')
    engine = subscribe(cli, 30, soon(0), "fleet")

    def stuck():
        return cli.json("history", "fleet0")[0]

    with SmtpServer() as server, running(cli, HOURHAND_SMTP_URL=server.url):
        wait_until(lambda: len(server.mails) == 29 and stuck()["reason"] == "report_error")
        (cli.folder / "asked-fleet0").unlink()
        wait_until(lambda: "an earlier call for this delivery" in (stuck()["detail"] or ""))
        assert not (cli.folder / "asked-fleet0").exists()
    assert {row.attempts for row in ledger(engine) if row.state == "sent"} == {1}


FATAL_SOURCE = """
import os, time

def fetch(request):
    time.sleep(0.2)
    if request.account == "fatal0":
        os._exit(9)
    time.sleep(0.2)
    return {}
"""


def skip_back_offs(engine):
    """The first is up to 30 s, and no setting shortens it."""
    now = datetime.now(UTC)
    put_off = [row for row in ledger(engine) if row.state == "pending" and row.wake_at > now]
    engine.store.deliveries.swap([(row, waiting(row, now, row.reason)) for row in put_off])
    mark_waiting(engine.store, "fatal", now)


def test_a_source_that_ends_its_process_harms_other_mail_only_the_first_time(cli):
    folder = cli.folder / "reports" / "fatal"
    folder.mkdir()
    files = {"report.toml": 'timeout = "1s"', "subject.txt": "Hi", "body.txt": "Hi"}
    for file, text in (files | {"source.py": FATAL_SOURCE}).items():
        (folder / file).write_text(text)
    config = cli.folder / "hourhand.toml"
    config.write_text(config.read_text().replace('lease = "4s"', 'lease = "2s"'))
    subscribe(cli, 5, soon(0), "fatal")
    engine, crashes = subscribe(cli, 2500, soon(0)), []

    def others():
        return [row for row in ledger(engine) if row.key.account != "fatal0"]

    with slow_server(lambda: 0.05 if len(crashes) < 3 else 0) as server:
        while len(crashes) < 3:
            with running(cli, HOURHAND_SMTP_URL=server.url) as process:
                wait_until(lambda: skip_back_offs(engine) or time.sleep(0.2) or process.poll())
                assert process.returncode == 9
            crashes.append(others())
            # Nor does any setting shorten the time for which a dead process's messages stay hidden.
            engine.store.database.change(
                "UPDATE jobs SET ready_at = 0 WHERE holder IS NOT NULL", []
            )
        with running(cli, HOURHAND_SMTP_URL=server.url):
            wait_until(lambda: time.sleep(0.2) or not any(row.open for row in others()))

    first, _, last = crashes
    assert any(row.state == "pending" for row in last), "Other mail was flowing at every crash."
    harmed = {row.key for row in first if row.state == "sending"}
    assert {row.key for row in others() if row.state != "sent"} == harmed
    copies = received(server)
    assert set(copies.values()) == {1}
    assert {f"fatal{n}" for n in range(1, 5)} <= set(copies)
