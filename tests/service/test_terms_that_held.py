"""Explain, audit, backfill and the console's calendar judge a date by the terms of that date."""

from datetime import date

import pytest

from hourhand.model import Actor, Reason
from hourhand.records.history import history_key
from hourhand.records.writes import drop_note
from hourhand.service import subscriptions
from hourhand.service.deliveries.audit import audit
from hourhand.service.deliveries.backfill import backfill
from hourhand.service.deliveries.dates import glances
from hourhand.service.deliveries.explain import explain
from hourhand.service.deliveries.finding import Selection
from hourhand.service.privacy import suppressions
from hourhand.web.console.months import month_of
from tests.support.operating import lose, on_each_store, tamper, watch
from tests.support.stores import new_store
from tests.support.world import KEY, World


def subscribed(kind=None, folder=None, **fields):
    world = World(store=kind and new_store(kind, folder, shards=1))
    world.save(**fields)
    return world


def pause(world, when, by=Actor.OPERATOR):
    subscriptions.pause(world.until(when).engine, KEY, by=by)


def resume(world, when):
    subscriptions.resume(world.until(when).engine, KEY)


def told(world, day):
    [found] = explain(world.engine, "a1", date(2027, 1, day))
    return found


def audited(world):
    [step] = audit(world.engine, Selection(first=date(2027, 1, 4)))
    return [f"{each.kind} {each.due_at:%d %H:%M}" for each in step.findings]


def backfilled(world, **selection):
    steps = backfill(world.engine, Selection(first=date(2027, 1, 4), **selection))
    return [f"{row.due_at:%d %H:%M}" for step in steps for row in step.done]


def looks(world, day):
    weeks = month_of(world.engine, world.subscription, date(2027, 1, 1)).weeks
    return next(each.looks for week in weeks for each in week if each and each.date.day == day)


def forget(world, *revisions):
    """As if release 0.1.0, which keeps no history, had ended these."""
    for number in revisions:
        assert drop_note(world.engine.store, history_key(KEY, number))


@on_each_store
def test_a_pause_is_told_with_its_start_its_end_and_its_maker_after_later_edits(kind, tmp_path):
    world = subscribed(kind, tmp_path)
    pause(world, "01-04 12:00", Actor.RECIPIENT)
    resume(world, "01-06 08:00")
    world.until("01-06 08:30").edit(at="17:00")
    found = told(world, 5)
    assert found.verdict == "inactive"
    assert found.summary.endswith(
        "Paused from 2027-01-04 12:00:00 local to 2027-01-06 08:00:00 local by the recipient."
    )
    assert [moment.local for moment in found.timeline] == ["2027-01-05 09:00:00"]
    assert looks(world, 5) == ["paused"]
    assert backfilled(world) == []
    assert backfilled(world, account="a1") == ["05 09:00"]


@on_each_store
def test_days_edited_in_a_pause_do_not_change_what_earlier_dates_were(kind, tmp_path):
    world = subscribed(kind, tmp_path, every="week", on="tue")
    pause(world, "01-04 12:00")
    world.until("01-07 12:00").edit(on="wed")
    tuesday, wednesday = told(world, 5), told(world, 6)
    assert (tuesday.verdict, wednesday.verdict) == ("inactive", "not_scheduled")
    assert "Paused since 2027-01-04 12:00:00 local by an operator." in tuesday.summary
    assert [told(world, day).verdict for day in (12, 13)] == ["not_scheduled", "inactive"]


@on_each_store
def test_a_time_added_later_is_neither_told_nor_backfilled_on_a_past_date(kind, tmp_path):
    world = subscribed(kind, tmp_path)
    world.until("01-05 18:00").edit(at=["09:00", "17:00"])
    assert [told(world, day).delivery.state for day in (4, 5)] == ["sent", "sent"]
    assert (audited(world), backfilled(world, account="a1")) == ([], [])
    assert len(explain(world.engine, "a1", "tomorrow")) == 2


@on_each_store
def test_a_cancellation_that_a_resume_has_undone_is_told_as_scheduled(kind, tmp_path):
    world = subscribed(kind, tmp_path)
    pause(world, "01-04 08:55")
    world.edit(at="17:00")
    assert told(world, 4).delivery.state == "cancelled"
    resume(world, "01-04 08:58")
    found = told(world.until("01-04 10:00"), 4)
    assert (found.verdict, found.delivery) == ("not_yet_due", None)
    assert found.summary == "Scheduled. Not due until 2027-01-04 17:00:00 local."
    assert looks(world, 4) == ["scheduled"]
    assert told(world.until("01-04 17:01"), 4).delivery.state == "sent"


def test_a_cancellation_that_stands_is_still_told():
    world = subscribed()
    pause(world, "01-04 08:55")
    resume(world, "01-04 09:30")
    found = told(world, 4)
    assert (found.delivery.reason, looks(world, 4)) == (Reason.PAUSED, ["cancelled"])
    assert found.notes == [
        "Paused from 2027-01-04 08:55:00 local to 2027-01-04 09:30:00 local by an operator."
    ]


def test_a_hole_under_an_earlier_schedule_is_found_and_sent_for_its_own_time():
    world = subscribed(zone="Asia/Tokyo").until("01-06 12:00")
    lose(world, 5)
    world.edit(zone="UTC", every="week", on="fri")
    found = told(world, 5)
    assert (found.verdict, found.zone) == ("hole", "Asia/Tokyo")
    assert (audited(world), backfilled(world)) == (["hole 05 00:00"], ["05 00:00"])
    assert "01-05" in world.until("01-06 12:05").sent
    assert audited(world) == []


def test_a_lost_row_that_an_edit_had_moved_into_the_past_is_a_hole():
    world = subscribed()
    world.until("01-05 08:00").edit(at="07:00")
    lose(world.until("01-06 12:00"), 5)
    world.edit(at="06:00")
    assert audited(world) == ["hole 05 07:00"]


def test_a_new_name_during_an_outage_makes_no_hole(monkeypatch):
    world = subscribed().until("01-04 12:00")
    world.clock.advance_to(world.clock.now().replace(day=5))
    monkeypatch.setattr("hourhand.dispatch.revise.stage", lambda *_: True)  # It dies before that.
    world.edit(name="Ada")
    assert (told(world, 5).verdict, audited(world)) == ("not_staged", ["not_staged 05 09:00"])


@pytest.mark.parametrize(
    ("first", "then", "verdict", "words"),
    [
        ("fri", "tue", "before_change", "when its time on that date had passed"),
        ("tue", "fri", "not_scheduled", "Tuesday"),
    ],
)
def test_an_edit_that_leaves_its_own_day_empty_is_named(first, then, verdict, words):
    world = subscribed(every="week", on=first, at="17:00")
    world.until("01-05 12:00").edit(on=then, at="09:00")
    found = told(world.until("01-05 18:00"), 5)
    assert (found.verdict, found.slot) == (verdict, None)
    assert words in found.summary
    assert "The schedule was changed at 2027-01-05 12:00:00 local by an operator" in found.summary


def test_a_suppression_is_blamed_only_where_its_address_was_in_use():
    world = subscribed()
    suppressions.suppress(world.engine, "new@example.com")
    world.until("01-05 08:00").edit(to="new@example.com")
    assert [len(told(world.until("01-05 12:00"), day).notes) for day in (4, 5)] == [0, 1]


def test_dates_before_any_history_are_not_judged_by_later_terms():
    world = subscribed(every="week", on="tue")
    world.until("01-07 12:00").edit(every="day", on=None, at=["09:00", "17:00"])
    world.until("01-09 12:00").edit(name="Ada")
    forget(world, 1, 2)
    tamper(world, changed_by=None)
    unrecorded = "Its terms before 2027-01-07 12:00:00 local are not recorded."
    assert (told(world, 5).delivery.state, told(world, 5).notes) == ("sent", [unrecorded])
    for found in explain(world.engine, "a1", "2027-01-06"):
        assert (found.verdict, found.summary.endswith(unrecorded)) == ("before_change", True)
    assert backfilled(world, account="a1", last=date(2027, 1, 5)) == ["04 09:00", "04 17:00"]
    # The record itself says since when its schedule has held.
    lose(world, 8)
    assert audited(world) == ["hole 08 09:00", "hole 08 17:00"]


def test_a_gap_that_a_rollback_left_is_not_filled_from_either_side():
    world = subscribed()
    pause(world, "01-04 12:00")
    world.until("01-05 12:00").edit(name="Ada")
    resume(world, "01-07 12:00")
    forget(world, 3)
    assert "to 2027-01-05 12:00:00 local or later by an operator." in told(world, 5).summary
    assert told(world, 6).summary.endswith(
        "Its terms from 2027-01-05 12:00:00 local to 2027-01-07 12:00:00 local are not recorded."
    )
    assert (audited(world), backfilled(world)) == ([], [])


def test_a_pause_from_before_any_history_is_not_given_a_start():
    world = subscribed()
    pause(world, "01-04 12:00")
    world.until("01-06 12:00").edit(name="Ada")
    forget(world, 1, 2)
    assert told(world, 5).verdict == "before_change"
    assert told(world, 7).summary.endswith("Paused since 2027-01-06 12:00:00 local or earlier.")
    days = glances(world.engine, world.subscription, date(2027, 1, 5), date(2027, 1, 5))
    assert [each.stopped for each in days.values()] == [None]


def test_an_audit_reads_history_in_batches_and_only_for_those_that_changed(monkeypatch):
    world = World()
    world.save_many(200)
    reads = watch(monkeypatch, world.until("01-20 00:01").engine.store.notes, "get", "page")
    list(audit(world.engine, Selection()))
    unchanged = len(reads)
    for time in ("10:00", "11:00", "12:00"):
        world.save_many(200, at=time)
    reads.clear()
    [step] = audit(world.engine, Selection())
    assert (step.findings, step.unjudged, len(reads)) == ([], {}, unchanged + 2)
