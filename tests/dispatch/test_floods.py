"""Neither an outage nor an edit ends in a flood, and neither loses anything without a record."""

import json
from collections import Counter
from datetime import datetime
from pathlib import Path

import pytest

from hourhand import Schedule
from hourhand.dispatch import revise
from hourhand.model import Actor, Quota
from hourhand.service import subscriptions
from hourhand.service.deliveries.audit import audit
from hourhand.service.deliveries.backfill import backfill
from hourhand.service.deliveries.explain import explain
from hourhand.service.deliveries.finding import Selection
from hourhand.service.subscriptions.forecast import forecast
from hourhand.simulator.scenario import read_scenario, replay
from tests.support.stores import new_store
from tests.support.world import KEY, World, at, ledger

QUARTERS = {"every": None, "at": None, "cron": "*/15 * * * *"}
HOURS = [f"{hour:02}:00" for hour in range(24)]
RULES = {
    "cron": QUARTERS,
    "times": {"at": HOURS},
    "rrule": {"every": None, "at": None, "rrule": "FREQ=DAILY;BYHOUR=9,14,16,19,22;BYMINUTE=0"},
}


def sent_since(world, since):
    """The local due time of each mail that the provider has taken since then."""
    zone = Schedule.load(world.subscription.schedule).tzinfo
    rows = [row for row in world.rows if row.accepted_at and row.accepted_at >= at(since)]
    return sorted(f"{row.due_at.astimezone(zone):%d %H:%M}" for row in rows)


def reasons(world):
    return Counter(row.reason for row in world.rows if row.reason)


def gaps(world):
    return [finding for step in audit(world.engine, Selection()) for finding in step.findings]


def in_paris(until, rule=QUARTERS, **options):
    world = World("01-04 10:50", **options)
    world.save(zone="Europe/Paris", **rule)
    return world.until(until)


def test_an_outage_does_not_end_in_a_flood():
    cases = json.loads((Path(__file__).parents[1] / "cases/flow.json").read_text())
    [case] = [each for each in cases if each["name"] == "an outage does not end in a flood"]
    [expected] = case["expect"]

    simulation = replay(read_scenario(json.dumps(case["scenario"])))

    sent = [row for row in ledger(simulation.engine) if row.state == "sent"]
    assert [f"{row.due_at:%d %H:%M}" for row in sent] == ["06 11:30", "06 11:45", "06 12:00"]
    assert simulation.provider.received.total() == expected["sent"]
    assert max(row.accepted_at for row in sent) <= datetime.fromisoformat(expected["by"])


@pytest.mark.parametrize("part", ["all", "workers"])
@pytest.mark.parametrize(
    ("catch_up", "sent"), [(1, ["05 12:00"]), (3, ["04 17:00", "05 09:00", "05 12:00"])]
)
def test_catch_up_counts_each_of_a_days_times(part, catch_up, sent):
    world = World(catch_up=catch_up)
    world.save(at=["09:00", "12:00", "17:00"])
    world.outage(at("01-05 13:00"), part)

    assert sent_since(world.until("01-05 14:00"), "01-04 00:00") == sent
    assert reasons(world) == {"superseded": 5 - catch_up}
    assert not gaps(world)
    assert "newer deliveries had come due" in explain(world.engine, "a1", "2027-01-04")[0].summary


def test_catch_up_of_one_skips_none_of_a_days_times_when_nothing_is_late():
    world = World(catch_up=1)
    world.save(at=["09:00", "09:01", "17:00"])

    assert world.until("01-05 00:00").sent == ["01-04", "01-04/1", "01-04/2"]


def test_dates_that_business_days_merged_count_once():
    world = World("01-08 12:00", catch_up=3)
    world.save(at=["09:00", "17:00"], if_closed="after")
    world.outage(at("01-11 18:00"))

    sent = sent_since(world.until("01-11 19:00"), "01-08 12:00")
    assert sent == ["08 17:00", "11 09:00", "11 17:00"]


def test_the_forecast_counts_what_will_go_out_after_an_outage():
    world = World()
    world.save(**QUARTERS)
    world.outage(at("01-07 00:00"))

    assert forecast(world.until("01-06 12:05").engine, Quota()).minutes[0].deliveries == 3


def test_judging_a_long_outage_looks_at_a_few_occurrences_for_each_row(monkeypatch):
    world, walk, steps = World(), Schedule.occurrences, Counter()

    def counted(schedule, after):
        for each in walk(schedule, after):
            steps["taken"] += 1
            yield each

    world.save(**QUARTERS)
    world.outage(at("01-14 00:05"))
    monkeypatch.setattr(Schedule, "occurrences", counted)

    assert len(world.until("01-14 00:10").sent) == 3
    assert steps["taken"] < 5 * len(world.rows)


@pytest.mark.parametrize("store", ["sqlite", "dynalite"])
@pytest.mark.parametrize(
    ("rule", "latest"), [("cron", "04 20:00"), ("times", "04 20:00"), ("rrule", "04 19:00")]
)
def test_a_move_east_sends_only_the_latest_time_that_it_passed(rule, latest, store, tmp_path):
    world = in_paris("01-04 11:07", RULES[rule], store=new_store(store, tmp_path))

    world.edit(zone="Asia/Tokyo")

    assert sent_since(world.until("01-04 11:12"), "01-04 11:07") == [latest]
    assert set(reasons(world)) == {"rescheduled"}
    assert not gaps(world)


def test_what_an_edit_passed_over_is_explained_and_is_no_missed_date():
    world = in_paris("01-04 11:07")

    world.edit(zone="Asia/Tokyo")

    summaries = Counter(each.summary for each in explain(world.until("01-04 11:12").engine, "a1"))
    [count] = [n for summary, n in summaries.items() if "Only the latest is sent" in summary]
    assert count == reasons(world)["rescheduled"] == 31
    steps = backfill(world.engine, Selection(first=at("01-04 00:00").date()))
    assert [row for step in steps for row in step.done] == []
    assert sent_since(world.until("01-04 11:35"), "01-04 11:12") == ["04 20:15", "04 20:30"]


@pytest.mark.parametrize(("catch_up", "sent"), [(3, ["04 23:45", "05 04:00"]), (1, ["05 04:00"])])
def test_a_move_past_midnight_sends_one_for_each_date(catch_up, sent):
    world = in_paris("01-04 19:07", catch_up=catch_up)

    world.edit(zone="Asia/Tokyo")

    assert sent_since(world.until("01-04 19:12"), "01-04 19:07") == sent
    assert reasons(world)["rescheduled"] == 30


@pytest.mark.parametrize("by", ["recipient", "import"])
def test_it_does_not_matter_who_edits(by):
    world = in_paris("01-04 11:07", RULES["times"])

    if by == "recipient":
        subscriptions.edit(world.engine, KEY, {"zone": "Asia/Tokyo"}, by=Actor.RECIPIENT)
    else:
        subscriptions.save(world.engine, [world.draft("a1", zone="Asia/Tokyo", at=HOURS)])

    assert sent_since(world.until("01-04 11:12"), "01-04 11:07") == ["04 20:00"]


def dying_after_the_write(monkeypatch, world, **changes):
    """Edits, but leaves the staged rows to workers and what is owed to the tick."""
    write = revise.write
    with monkeypatch.context() as patch:

        def last_write(table, made):
            if made:
                patch.setattr(revise, "stage", lambda *_: True)
            return write(table, made)

        patch.setattr(revise, "write", last_write)
        patch.setattr(revise, "_review_pending", lambda *_, **__: None)
        world.edit(**changes)


@pytest.mark.parametrize("tick_is_down", [False, True])
def test_workers_pass_over_staged_rows_that_an_edit_moved(tick_is_down, monkeypatch):
    world = World()
    world.save(at=["09:00", "09:02", "09:04"])
    assert len(world.until("01-04 08:58").rows) == 3
    if tick_is_down:
        world.outage(at("01-04 10:00"), "tick")

    dying_after_the_write(monkeypatch, world, zone="Europe/Paris")

    assert sent_since(world.until("01-04 09:10"), "01-04 08:58") == ["04 09:04"]
    assert reasons(world) == {"rescheduled": 2}


def test_the_forecast_leaves_out_what_an_edit_passed_over(monkeypatch):
    world = in_paris("01-04 11:02")

    dying_after_the_write(monkeypatch, world, zone="Asia/Tokyo")

    assert forecast(world.engine, Quota()).minutes[0].deliveries == 1


@pytest.mark.parametrize(
    ("second", "latest"),
    [({"end": "2027-12-31"}, "04 20:00"), ({"zone": "Australia/Sydney"}, "04 22:00")],
)
def test_a_second_edit_releases_nothing_that_the_first_passed_over(second, latest):
    world = in_paris("01-04 11:07")
    world.outage(at("01-04 11:09"), "workers")

    world.edit(zone="Asia/Tokyo")
    world.edit(**second)

    assert sent_since(world.until("01-04 11:12"), "01-04 11:07") == [latest]


def test_an_edit_back_brings_back_the_times_that_were_passed_over():
    world = in_paris("01-04 11:07")
    world.edit(zone="Asia/Tokyo")

    world.until("01-04 11:10").edit(zone="Europe/Paris")

    assert sent_since(world.until("01-04 11:35"), "01-04 11:10") == ["04 12:15", "04 12:30"]


def test_closing_a_day_sends_one_of_the_times_that_move_to_the_day_before():
    world = World()
    world.save(every="week", on="tue", at=["00:02", "00:04", "12:00"], if_closed="before")
    assert len(world.until("01-04 23:58").rows) == 2

    world.edit(closed=["2027-01-05"])

    assert sent_since(world.until("01-06 00:00"), "01-04 00:00") == ["04 12:00"]
    assert not gaps(world)


def test_an_edit_that_moves_nothing_leaves_a_backlog_to_the_catch_up_policy():
    world = in_paris("01-04 11:07")
    world.outage(at("01-04 15:09"), "workers")

    world.until("01-04 15:07").edit(end="2027-12-31")

    sent = sent_since(world.until("01-04 15:12"), "01-04 11:07")
    assert sent == ["04 15:30", "04 15:45", "04 16:00"]
    assert reasons(world) == {"superseded": 13}


def test_a_time_added_in_the_past_does_not_supersede_an_overdue_one():
    world = World(catch_up=1)
    world.save()
    world.outage(at("01-04 12:30"), "workers")

    world.until("01-04 12:00").edit(at=["09:00", "11:00"])
    world.edit(end="2027-12-31")

    assert world.until("01-04 13:00").outcomes == ["01-04 sent"]


def test_a_time_that_was_superseded_does_not_supersede_one_moved_before_it():
    world = World(catch_up=1)
    world.save(at=["09:00", "10:00"])
    world.outage(at("01-04 10:30"))
    world.outage(at("01-04 11:30"), "workers")

    world.until("01-04 11:00").edit(at=["08:00", "09:00"])

    assert sent_since(world.until("01-04 12:00"), "01-04 00:00") == ["04 08:00"]
