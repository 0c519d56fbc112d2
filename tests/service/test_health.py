"""Healthy means healthy. Rows are written as dispatch leaves them, and no worker runs."""

from datetime import timedelta

import pytest

from hourhand.dispatch.hosts import HANGING
from hourhand.dispatch.reconcile import reconcile, reconcile_and_survey
from hourhand.dispatch.tick import tick
from hourhand.dispatch.transitions import claimed, queued, waiting
from hourhand.model import Answer, Lane, Outcome, Reason
from hourhand.ports import Measure
from hourhand.records import counts
from hourhand.records.holds import hold_key
from hourhand.service.health.diagnosis import measure_problems
from hourhand.service.health.status import status
from hourhand.service.health.tally import Tally
from tests.support.notes import plant
from tests.support.operating import on_each_store, rewire, watch
from tests.support.stores import new_store
from tests.support.world import World, at

NOT_VERIFIED = "550 The example.com domain is not verified"


def staged(count=3, **options):
    world = World("01-04 08:55", **options)
    world.save_many(count)
    tick(world.engine, at("01-04 09:00"))
    return world


def seen(world, time, ticks=True):
    """Health at a time on 4 January, having checked that the alarm's metric agrees."""
    world.clock.advance_to(at(f"01-04 {time}"))
    if ticks:
        tick(world.engine, at("01-05 00:00"))
    found = status(world.engine)
    world.observed.totals.clear()
    measure_problems(world.engine, at("01-05 00:00"))
    assert world.measured(Measure.PROBLEMS) == len(found.problems)
    assert found.healthy == (not found.problems)
    return found


def rewrite(world, change, rows=None):
    assert all(world.engine.store.deliveries.swap([(r, change(r)) for r in rows or world.rows]))


def park(world, reason, detail="", until="01-04 23:00", rows=None, **fields):
    rewrite(world, lambda row: waiting(row, at(until), reason, detail, **fields), rows)


def refuse(world, rows=None):
    park(world, Reason.REJECTED, NOT_VERIFIED, rows=rows, refused_since=at("01-04 09:00"))


def hide_messages(world):
    """As a worker does that waits for the send rate."""
    world.queue.hold(world.queue.take("daily", at("01-04 09:00")), at("01-05 00:00"))


def oldest_open(world):
    world.observed.totals.clear()
    reconcile(world.engine, at("01-05 00:00"))
    return timedelta(seconds=world.measured(Measure.OLDEST_OPEN))


@on_each_store
def test_a_stopped_runner_with_mail_4_minutes_overdue_gives_the_count_and_cause(kind, tmp_path):
    world = staged(store=new_store(kind, tmp_path))
    assert seen(world, "08:59:59").healthy
    [problem] = seen(world, "09:04", ticks=False).problems
    assert problem.startswith(
        "daily: 3 overdue, the oldest by 4 min, against a target of 5 min: "
        "3 with no worker taking jobs. Start `hourhand run`"
    )


def test_a_runner_that_was_killed_in_mid_send_is_no_worker():
    world = staged()
    seen(world, "09:00")
    world.queue.take("daily", world.clock.now())
    policy = world.engine.reports["daily"]
    rewrite(world, lambda row: claimed(world.engine.settings, row, policy, world.clock.now()))
    assert seen(world, "09:00:05").reports[0].causes[0].reason == "in_progress"
    assert "3 with no worker" in seen(world, "09:01:30", ticks=False).problems[0]


def test_mail_that_no_tick_has_staged_is_overdue():
    world = World("01-04 08:00", lateness_target=timedelta(hours=1))
    world.save_many(3)
    found = seen(world, "09:04", ticks=False)
    assert found.overdue.number == 3
    assert "3 not staged by any tick" in found.problems[-1]


def test_a_paced_backlog_is_shown_and_healthy_until_it_passes_its_target():
    world = staged()
    hide_messages(world)
    found = seen(world, "09:05")
    assert (found.healthy, found.warnings, found.overdue.number) == (True, [], 3)
    assert [(cause.reason, cause.count) for cause in found.reports[0].causes] == [("queued", 3)]
    assert "3 in the queue" in seen(world, "09:05:01").problems[0]


@pytest.mark.parametrize(
    ("reason", "detail", "words"),
    [
        (Reason.PROVIDER_DOWN, "Connection refused", 'answering ("Connection refused")'),
        (Reason.DAILY_CAP, "", "3 because the daily cap was spent"),
        (Reason.REJECTED, NOT_VERIFIED, f'3 refused by the provider ("{NOT_VERIFIED}")'),
    ],
)
def test_mail_that_cannot_go_out_is_a_problem_inside_its_target(reason, detail, words):
    world = staged()
    park(world, reason, detail)
    [problem] = seen(world, "09:00:10").problems
    assert "3 overdue" in problem
    assert words in problem


def test_a_passing_error_is_a_warning_and_one_that_lasts_is_a_problem():
    world = staged()
    since = at("01-04 09:02")
    park(world, Reason.PROVIDER_ERROR, "451 Try later", "01-04 09:04:30", failing_since=since)
    found = seen(world, "09:02:30")
    assert found.healthy
    assert "451 Try later" in found.warnings[0]
    assert "451 Try later" in seen(world, "09:04").problems[0]


@on_each_store
@pytest.mark.parametrize("lane", [Lane.WAITING, Lane.QUEUED])
def test_a_late_delivery_is_found_behind_fresher_retries(kind, lane, tmp_path):
    world = staged(120, store=new_store(kind, tmp_path))
    hide_messages(world)
    *fresh, late = world.rows
    park(world, Reason.THROTTLED, until="01-04 12:20", rows=fresh, ready_at=at("01-04 11:59"))
    park(world, Reason.THROTTLED, until="01-04 12:30", rows=[late])
    if lane is Lane.QUEUED:
        rewrite(world, lambda row: queued(row, world.clock.now()))
    assert "120 overdue, the oldest by 3 h" in seen(world, "12:00").problems[0]
    assert oldest_open(world) == timedelta(hours=3)


def test_more_waiting_than_can_be_read_is_never_healthy(monkeypatch):
    world = staged()
    park(world, Reason.THROTTLED, until="01-04 09:04")
    assert seen(world, "09:01").healthy
    monkeypatch.setattr(counts, "COUNT_UP_TO", 2)
    assert "2+ are put off, too many to check" in seen(world, "09:01").problems[0]


@on_each_store
def test_one_refused_address_is_only_a_warning_however_late(kind, tmp_path):
    world = World("01-04 08:55", store=new_store(kind, tmp_path))
    world.save("a1", to="zoe@example.com")
    world.save("a2", to="Zoe@example.com")
    seen(world, "08:56")
    refuse(world)
    found = seen(world, "15:00")
    assert (found.healthy, found.overdue.number) == (True, 2)
    assert NOT_VERIFIED in found.warnings[0]
    assert oldest_open(world) == timedelta()

    world.save("a2", to="another@example.com")
    assert NOT_VERIFIED in seen(world, "15:00").problems[0]
    assert oldest_open(world) == timedelta(hours=6)


def test_one_refused_address_excuses_no_other_mail():
    world = staged()
    hide_messages(world)
    refuse(world, world.rows[:1])
    found = seen(world, "09:10")
    assert "2 overdue" in found.problems[0]
    assert "one address" in found.warnings[0]


def test_replies_that_all_differ_give_few_causes():
    world = staged(20)
    rewrite(world, lambda row: waiting(row, at("01-04 23:00"), Reason.REJECTED, row.key.digest))
    assert [cause.count for cause in seen(world, "09:01").reports[0].causes] == [17, 1, 1, 1]


def test_a_hold_whose_time_is_up_is_a_problem_while_mail_waits():
    world = staged()
    hide_messages(world)
    hold = {"reason": "provider_down", "until": at("01-04 08:00").isoformat(), "detail": "535 No"}
    plant(world.engine.store, hold_key("daily"), hold)
    found = seen(world, "08:59")
    assert (found.healthy, len(found.warnings)) == (True, 1)
    assert 'daily is held (provider_down): "535 No".' in seen(world, "09:00:05").problems[0]


def test_measuring_an_idle_report_reads_two_lanes_and_no_row(monkeypatch):
    world = World()
    store = world.engine.store
    lanes, rows = watch(monkeypatch, store, "lane"), watch(monkeypatch, store.deliveries, "get")
    measure_problems(world.engine, at("01-05 00:00"))
    assert (len(lanes), rows) == (2 * store.shards, [])


@pytest.mark.parametrize(
    ("detail", "words"),
    [("454 Daily message quota exceeded", "the provider said"), ("", "the send rate was used up")],
)
def test_mail_whose_next_try_is_past_its_target_is_a_problem_at_once(detail, words):
    world = staged()
    park(world, Reason.THROTTLED, detail, until="01-04 09:04")
    assert seen(world, "09:00:10").healthy
    park(world, Reason.THROTTLED, detail, until="01-04 09:10")
    [problem] = seen(world, "09:00:20").problems
    assert f"3 because {words}" in problem
    assert "10 min late by their next try" in problem


@pytest.mark.parametrize("reason", [Reason.PROVIDER_ERROR, Reason.REPORT_ERROR])
def test_one_addresss_trouble_is_a_warning_until_it_passes_the_target(reason):
    world = staged()
    hide_messages(world)
    park(world, reason, "451 Greylisted", rows=world.rows[:1])
    found = seen(world, "09:04")
    assert found.healthy
    assert "451 Greylisted" in found.warnings[0]
    assert "451 Greylisted" in seen(world, "09:05:01").problems[0]


def test_a_provider_that_is_down_is_a_problem_though_one_mail_waits():
    world = staged(1)
    park(world, Reason.PROVIDER_DOWN, "Connection refused", until="01-04 09:01")
    assert not seen(world, "09:00:10").healthy


def test_one_webhook_hosts_trouble_is_a_warning_and_a_second_hosts_makes_a_problem():
    world = staged(150, channel="webhook")
    park(world, HANGING.reason, HANGING.detail)
    park(world, Reason.PROVIDER_ERROR, "timed out", rows=world.rows[:2])
    found = seen(world, "09:03")
    assert found.healthy
    assert "148 because the webhook's host had stopped answering" in found.warnings[0]
    assert "2 because sending met an error or timed out" in found.warnings[0]
    assert "the webhook's owner" in found.warnings[0]

    world.save("a149", to="https://other.example.com/hook")
    assert "the webhook's owner" in seen(world, "09:03").problems[0]


def test_a_shadow_reports_troubles_are_warnings():
    world = staged(shadow=True)
    park(world, Reason.REPORT_ERROR, "raised ValueError")
    found = seen(world, "12:00")
    assert found.healthy
    assert "3 overdue, the oldest by 3 h" in found.warnings[0]


def test_a_cause_is_listed_once_though_some_rows_have_no_words():
    world = staged()
    park(world, Reason.PROVIDER_DOWN)
    park(world, Reason.PROVIDER_DOWN, "Connection refused", rows=world.rows[:1])
    [cause] = seen(world, "09:01").reports[0].causes
    assert (cause.count, cause.detail) == (3, "Connection refused")


def test_refusals_beside_accepted_mail_point_to_the_addresses():
    world = World("01-04 08:55")
    rewire(world, observer=Tally(world.engine.store, world.clock)).save_many(3)
    world.save_many(3, "bad")
    accept, refusal = world.provider.send, Outcome(Answer.REFUSED, "554 Relay access denied")
    world.provider.send = lambda mail: refusal if mail.to.startswith("bad") else accept(mail)
    [problem] = status(world.until("01-04 09:00:10").engine).problems
    assert "these addresses are at fault" in problem
    assert "allows this sender" not in problem


def test_what_reconcile_surveyed_is_judged_and_not_read_again(monkeypatch):
    world, surveys = staged(), {}
    refuse(world)
    world.clock.advance_to(at("01-04 09:01"))
    reconcile_and_survey(world.engine, at("01-05 00:00"), surveys)
    lanes = watch(monkeypatch, world.engine.store, "lane")
    measure_problems(world.engine, at("01-05 00:00"), surveys)
    assert (world.measured(Measure.PROBLEMS), lanes) == (1, [])


def test_a_diagnosis_that_runs_out_of_time_stops_and_counts_as_a_problem(monkeypatch):
    world = staged(others=[f"r{n}" for n in range(30)])
    store, lane = world.engine.store, world.engine.store.lane
    monkeypatch.setattr(store, "lane", lambda *a: (world.clock.sleep(10), lane(*a))[1])
    with pytest.raises(TimeoutError):
        measure_problems(world.engine, at("01-04 08:56"))
    assert (world.measured(Measure.PROBLEMS), world.clock.now()) == (1, at("01-04 08:56"))


def test_a_diagnosis_that_fails_counts_as_a_problem(monkeypatch):
    world = staged()
    monkeypatch.setattr(world.engine.store, "lane", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        measure_problems(world.engine, at("01-05 00:00"))
    assert world.measured(Measure.PROBLEMS) == 1
