from datetime import UTC, datetime, timedelta

import pytest

from hourhand import calendar
from hourhand.cli import fields
from hourhand.dispatch.revise import unsubscribe
from hourhand.local.wiring import Machine
from hourhand.model import Actor, SubscriptionKey
from hourhand.project import load_project
from hourhand.service import subscriptions
from hourhand.service.subscriptions import drafts
from tests.support.cli import new_project

KEY = ["007", "daily-summary"]
FIELDS = ["--to", "zoe@example.com", "--zone", "europe/paris", "--every", "day", "--at", "8:00"]


@pytest.fixture
def cli(tmp_path):
    cli = new_project(tmp_path)
    cli.ok("put", *KEY, *FIELDS)
    return cli


def engine_of(cli):
    return Machine(load_project(cli.folder)).engine


def test_every_field_has_an_option():
    assert tuple(fields.SCHEDULE) == calendar.FIELDS
    assert {*fields.SUBSCRIPTION, *drafts.KEY_FIELDS, "status"} == set(drafts.FIELDS)


def test_put_says_what_it_did(cli):
    assert cli.json("put", *KEY, *FIELDS)[0]["result"] == "unchanged"
    [row] = cli.json("put", *KEY, *FIELDS, "--at", "5:30 PM", "--params", '{"fleet": 7}')
    assert (row["result"], row["at"], row["params"]) == (
        "updated",
        ["08:00", "17:30"],
        {"fleet": 7},
    )
    assert cli.json("put", *KEY, *FIELDS, "--label", "other")[0]["result"] == "created"
    assert [row["label"] for row in cli.json("list", "007")] == ["", "other"]


@pytest.mark.parametrize(
    "line",
    [
        ["put", *KEY, *FIELDS],
        ["edit", *KEY, "--name", "Zoe"],
        ["pause", *KEY],
        ["resume", *KEY],
        ["set-zone", "007", "UTC"],
        ["delete", *KEY],
    ],
    ids=lambda line: line[0],
)
def test_a_change_names_its_target_on_standard_error(cli, line):
    result = cli.ok(*line)
    assert str(cli.folder / ".hourhand/hourhand.db") in result.stderr
    assert "007" in result.stdout


def test_edit_keeps_the_rest_and_an_empty_value_clears(cli):
    cli.ok("edit", *KEY, "--cron", "0 9 * * 1-5", "--every", "", "--at", "")
    [row] = cli.json("get", *KEY)
    assert (row["zone"], row["cron"], row.get("every")) == ("Europe/Paris", "0 9 * * 1-5", None)
    assert "revision 2, not 1" in cli.refused("edit", *KEY, "--name", "Zoe", "--revision", 1)
    assert "at least one field" in cli.refused("edit", *KEY)


def test_a_pause_outlasts_a_put(cli):
    cli.ok("pause", *KEY)
    assert "It is paused" in cli.ok("put", *KEY, *FIELDS).stdout
    assert cli.json("list", "--status", "active") == []
    assert len(cli.json("list", "--status", "paused", "--report", "daily-summary")) == 1
    assert cli.json("resume", *KEY)[0]["status"] == "active"


def test_only_resubscribe_undoes_an_unsubscribe(cli):
    unsubscribe(engine_of(cli), SubscriptionKey(*KEY), by=Actor.RECIPIENT)
    assert "resubscribe" in cli.refused("resume", *KEY)
    assert cli.json("resume", *KEY, "--resubscribe")[0]["status"] == "active"


def test_put_says_when_it_kept_the_recipients_choice(cli):
    subscriptions.edit(engine_of(cli), SubscriptionKey(*KEY), {"at": "06:00"}, by=Actor.RECIPIENT)
    assert "recipient's own `at`" in cli.ok("put", *KEY, *FIELDS).stderr
    assert cli.json("put", *KEY, *FIELDS, "--overwrite")[0]["at"] == "08:00"


def test_set_zone_moves_one_account(cli):
    cli.ok("put", *KEY, *FIELDS, "--label", "other")
    cli.ok("put", "7", "daily-summary", *FIELDS)
    cli.ok("set-zone", "007", "Tokyo Standard Time")
    assert [row["zone"] for row in cli.json("list")] == ["Asia/Tokyo", "Asia/Tokyo", "Europe/Paris"]
    assert "no subscriptions" in cli.refused("set-zone", "nobody", "UTC")


def test_a_deleted_subscription_is_gone(cli):
    cli.ok("delete", *KEY)
    assert cli.json("list") == []
    assert "has no subscription" in cli.refused("get", *KEY)


def test_what_is_due_in_a_few_minutes_is_shown_as_next(cli):
    due_at = datetime.now(UTC).replace(microsecond=0) + timedelta(minutes=5)
    cli.ok(
        "put", "8", "daily-summary", *FIELDS[:2], "--zone=UTC", "--every=day", f"--at={due_at:%X}"
    )
    assert datetime.fromisoformat(cli.json("list", "8")[0]["next_due_at"]) == due_at
    assert [row["state"] for row in cli.json("history", "8")] == ["pending"]


@pytest.mark.parametrize(
    ("option", "value"),
    [("--zone", "EST"), ("--at", "25:00"), ("--to", "zoe"), ("--locale", "xx_YY")],
)
def test_a_bad_value_is_named_and_nothing_is_saved(cli, option, value):
    assert value in cli.refused("put", "8", "daily-summary", *FIELDS, option, value)
    assert cli.json("list", "8") == []


def test_a_name_stays_text(cli):
    cli.ok("edit", *KEY, "--name", "[bold]Zoe\x1b]0;title\x07")
    assert r"[bold]Zoe\x1b]0;title\x07" in cli.ok("get", *KEY).stdout


@pytest.mark.parametrize("command", ["list", "history"])
def test_a_mistyped_report_is_not_an_empty_listing(cli, command):
    assert "daily-summary" in cli.refused(command, "--report", "daily")


def test_secrets_are_printed_alone(cli):
    secrets = Machine(load_project(cli.folder)).secrets
    printed = [cli.ok("secret", name).stdout for name in ("signing", "tick", "api-token")]
    assert printed == [f"{each}\n" for each in (secrets.signing, secrets.tick, secrets.bearer)]
    assert "AWS credentials" in cli.refused("secret", "api-token", "--stack", "Prod")


def test_an_export_to_a_missing_folder_names_that_folder(cli):
    assert "there is no folder backups" in cli.refused("export", "backups/all.csv")
