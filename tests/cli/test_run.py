"""`hourhand run` as a process of its own, against a real SMTP server."""

import re
import signal
import subprocess
import threading
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.cli import COMMAND, new_project
from tests.support.processes import running, soon, wait_until
from tests.support.servers import HttpServer, Reply, SmtpServer


@pytest.fixture
def cli(tmp_path):
    return new_project(tmp_path)


def test_two_hundred_people_get_one_mail_each_and_none_early(cli):
    arrivals = {}
    with (
        SmtpServer({"DATA": lambda to: arrivals.update({to: datetime.now(UTC)})}) as server,
        running(cli, HOURHAND_SMTP_URL=server.url) as process,
    ):
        first = soon(4)
        due = {f"p{n}@example.com": first + timedelta(seconds=n % 2) for n in range(200)}
        rows = [f"{to},daily-summary,{to},UTC,day,{at:%H:%M:%S}" for to, at in due.items()]
        (cli.folder / "people.csv").write_text(
            "\n".join(["account,report,to,zone,every,at", *rows])
        )
        cli.ok("import", "people.csv")
        wait_until(lambda: len(server.mails) >= 200)
        process.terminate()
        assert process.wait(30) == 0
        log = process.stderr.read()

    assert sorted(mail.recipients for mail in server.mails) == sorted([to] for to in due)
    assert all(arrivals[to] >= at for to, at in due.items())
    history = {row["account"]: (row["state"], row["attempts"]) for row in cli.json("history")}
    assert history == dict.fromkeys(due, ("sent", 1))
    assert sum(map(int, re.findall(r"daily-summary: (\d+) sent", log))) == 200
    assert "@" not in log


def test_ctrl_c_waits_for_the_send_in_flight(cli):
    in_flight, answer = threading.Event(), threading.Event()

    def hold(_):
        in_flight.set()
        answer.wait(30)

    with (
        SmtpServer({"DATA": hold}) as server,
        running(cli, HOURHAND_SMTP_URL=server.url) as process,
    ):
        rule = ["--zone", "UTC", "--every", "day", "--at", f"{soon(3):%H:%M:%S}"]
        cli.ok("put", "a1", "daily-summary", "--to", "a1@example.com", *rule)
        assert in_flight.wait(60)
        for _ in range(2):
            process.send_signal(signal.SIGINT)
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.2)
        answer.set()
        assert process.wait(30) == 0
    assert [row["state"] for row in cli.json("history")] == ["sent"]


def test_it_says_where_mail_goes_and_what_is_missing_but_no_password(cli):
    with (cli.folder / "hourhand.toml").open("a") as config:
        config.write('stack = "Prod"\nevents_bus = "default"\n')
    url = "smtp://robot:hunter2@127.0.0.1:9"
    with running(cli, "--local", HOURHAND_SMTP_URL=url, TZ="XXX-9") as process:
        said = process.said
    assert "the SMTP server 127.0.0.1, port 9" in said
    assert "hunter2" not in said
    assert "no unsubscribe link" in said
    assert "`events_bus` works only on AWS" in said
    logged_at = datetime.fromisoformat(said.splitlines()[-1].split()[0])
    assert abs(logged_at - datetime.now(UTC)) < timedelta(hours=1)


def test_it_does_not_run_beside_a_stack_unasked(cli):
    assert "this machine only" in cli.refused("run", "--stack", "Prod")
    with (cli.folder / "hourhand.toml").open("a") as config:
        config.write('stack = "Prod"\n')
    assert "give --local" in cli.refused("run")


def test_a_broken_report_stops_it_at_the_start(cli):
    (cli.folder / "reports/daily-summary/body.txt").write_text("Hello\n{% if %}")
    done = subprocess.run(
        [*COMMAND, "run"], cwd=cli.folder, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 1
    assert "reports/daily-summary/body.txt, line 2" in done.stderr


def test_events_that_the_backend_refuses_are_logged_and_shown_while_others_go(cli):
    def answer(request):
        return Reply(400 if request.json()["data"]["address"] != "ok@example.com" else 200)

    with HttpServer(answer) as backend:
        settings = cli.folder / "hourhand.toml"
        settings.write_text(f'events_url = "{backend.url}"\n{settings.read_text()}')
        for name in [*range(7), "ok"]:
            cli.ok("suppress", f"{name}@example.com")
        with running(cli) as process:
            wait_until(lambda: len(backend.requests) == 8)
            process.terminate()
            log = process.said + process.stderr.read()
    assert "events_url did not take 7 events: HTTP 400." in log
    assert "@" not in log
    assert "Warning: Events not yet published: 7" in cli("status").stdout
