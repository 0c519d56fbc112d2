import pytest

from tests.support.cli import new_project

SCHEDULE = ("--zone", "UTC", "--every", "day", "--at", "08:00")


@pytest.fixture
def cli(tmp_path):
    cli = new_project(tmp_path)
    for account, tenant in [("ada", "acme"), ("adam", "bolt")]:
        to = f"{account}@example.com"
        cli.ok("put", account, "daily-summary", "--to", to, "--tenant", tenant, *SCHEDULE)
    return cli


def test_find_prints_a_token_that_goes_on_where_it_stopped(cli):
    token = cli.ok("find", "ada").stderr.split()[-1]
    assert [row["account"] for row in cli.json("find", "ada", "--after", token)] == ["adam"]
    assert [row["account"] for row in cli.json("find", "ada", "--all")] == ["ada", "adam"]
    assert "Searched to the end: 2 subscriptions." in cli.ok("find", "BOLT").stderr


def test_stats_by_tenant_has_a_total_and_warns_past_the_retention(cli):
    for account in ("ada", "adam"):
        cli.ok("send-now", account, "daily-summary")
    cli.ok("cancel", "--tenant", "bolt")
    lines = {row["group"]: row for row in cli.json("stats", "--by", "tenant")}
    assert lines["acme"]["cancelled"] == lines["bolt"]["open"] == 0
    assert lines["bolt"]["cancelled"] == len(cli.json("history", "--tenant", "bolt"))
    printed = cli.ok("stats", "--by", "tenant", "--from", "2020-01-01")
    assert printed.stdout.splitlines()[-1].startswith("Total")
    assert "retention" in printed.stderr


def test_a_tenant_is_listed_halted_and_given_to_templates(cli):
    assert [row["account"] for row in cli.json("list", "--tenant", "bolt")] == ["adam"]
    assert "nothing was halted" in cli.refused("halt", "--local", "--tenant", "acne")
    cli.ok("halt", "--local", "--tenant", "acme")
    assert "Still halted: all sending for tenant 'acme'" in cli.ok("unhalt").stderr
    assert cli.json("unhalt", "--tenant", "acme")[0]["result"] == "lifted"
    (cli.folder / "reports/daily-summary/subject.txt").write_text("For {{ tenant }}")
    assert cli.json("preview", "daily-summary", "--account", "ada")[0]["subject"] == "For acme"
