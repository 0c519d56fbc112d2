"""Periods and `finished`, from `report.toml` to what the commands print."""

from datetime import UTC, date, datetime, timedelta

import pytest

from tests.support.cli import new_project

WHO = ["1", "daily-summary"]
RULE = ["--to=a@example.com", "--zone=UTC", "--every=day", "--at=00:00"]


@pytest.fixture
def cli(tmp_path):
    return new_project(tmp_path)


def configure(cli, period):
    folder = cli.folder / "reports/daily-summary"
    (folder / "report.toml").write_text(f'period = "{period}"')
    (folder / "subject.txt").write_text("{{ period.first_date }} to {{ period.last_date }}")


def test_a_template_gets_the_period_that_its_report_asks_for(cli):
    configure(cli, "previous_quarter")

    [shown] = cli.json("preview", "daily-summary", "--date", "2027-05-17")

    assert shown["subject"] == "2027-01-01 to 2027-03-31"


def test_an_unknown_period_is_refused_with_the_choices(cli):
    configure(cli, "last_week")

    assert '"previous_week"' in cli.refused("preview", "daily-summary")


def test_a_preview_shows_the_latest_occurrence(cli):
    [shown] = cli.json("preview", "daily-summary", *RULE[1:2], "--every=day", "--at=00:00")

    assert date.fromisoformat(shown["local_date"]) <= datetime.now(UTC).date()


def test_history_prints_the_period_of_a_send_now_for_a_date(cli):
    cli.ok("put", *WHO, *RULE)
    day = datetime.now(UTC).date() - timedelta(days=3)

    cli.ok("send-now", *WHO, "--date", day)

    assert f"{day - timedelta(days=1)} 00:00 to {day} 00:00" in cli.ok("history").stdout


def test_list_picks_out_what_has_finished(cli):
    cli.ok("put", *WHO, *RULE, "--end=2020-01-01")
    cli.ok("put", "2", "daily-summary", *RULE)

    assert [row["account"] for row in cli.json("list", "--status", "finished")] == ["1"]
    assert [row["account"] for row in cli.json("list", "--status", "active")] == ["2"]
