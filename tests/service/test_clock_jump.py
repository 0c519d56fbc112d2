"""A clock that jumps ahead and comes back."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from hourhand.clock import VirtualClock
from hourhand.dispatch import transitions
from hourhand.dispatch.reconcile import reconcile
from hourhand.dispatch.tick import tick
from hourhand.errors import ConflictError
from hourhand.local.wiring import Machine
from hourhand.model import Reason
from hourhand.project import load_project
from hourhand.service import subscriptions
from hourhand.service.health.clock_jump import jumped_to, mend_clock
from hourhand.service.health.status import status
from hourhand.simulator.simulation import Simulation
from tests.support.cli import new_project
from tests.support.stores import new_store
from tests.support.world import KEY, World, at

YEAR = timedelta(days=365)
HOUR = timedelta(hours=1)
MINUTE = timedelta(minutes=1)


def on_clock(world, now):
    """The same store, queue and provider, in a process whose clock reads `now`."""
    channels = {"email": world.provider, "webhook": world.provider}
    return Simulation(replace(world.engine, clock=VirtualClock(now)), channels=channels)


def reconcile_at(world, *instants):
    for now in instants:
        reconcile(on_clock(world, now).engine, now + MINUTE)


def jump(world, by=YEAR):
    """For 25 seconds, in which every part runs."""
    now = world.clock.now() + by
    reconcile_at(world, now)
    on_clock(world, now).run_until(now + timedelta(seconds=25))
    reconcile_at(world, now + timedelta(seconds=25))


def running(store=None, **options):
    """It has sent 4 and 5 January, and it is noon on the 5th."""
    world = World(store=store, **options)
    world.save()
    reconcile_at(world.until("01-05 12:00"), world.clock.now())
    return world


def sent_after(world, action, until):
    """The dates sent from then on, each checked to have gone at its time."""
    world.provider.received.clear()
    action()
    world.until(until)
    rows = [row for row in world.rows if row.key in world.provider.received]
    assert all(timedelta() <= row.accepted_at - row.due_at < MINUTE / 60 for row in rows)
    return world.sent


@pytest.fixture
def sqlite(tmp_path):
    return new_store("sqlite", tmp_path)


@pytest.mark.parametrize("kind", ["sqlite", "dynalite"])
def test_a_jump_of_a_year_purges_nothing_is_noticed_and_is_mended(kind, tmp_path):
    world = running(new_store(kind, tmp_path), keep_for=timedelta(days=7))
    store, before = world.engine.store, world.rows
    assert jumped_to(store, world.clock.now()) is None

    jump(world)

    assert world.rows[:2] == before
    assert world.engine.artifacts.get(before[0].key, world.clock.now()) is not None
    assert jumped_to(store, world.clock.now()).year == 2028
    [problem] = status(world.engine).problems
    assert re.search("2028-01-05 12:00 UTC.*`hourhand mend-clock`", problem)

    mended = mend_clock(world.engine)

    assert (mended.subscriptions, mended.sent_early) == (1, 3)
    assert world.rows == before
    assert jumped_to(store, world.clock.now()) is None
    assert sent_after(world, lambda: None, "01-08 12:00") == ["01-06", "01-07", "01-08"]
    reconcile_at(world, world.clock.now())
    assert status(world.engine).problems == []


@pytest.mark.parametrize(("keep_sent", "days"), [(False, 10), (True, 7)])
def test_dates_that_a_jump_skipped_or_sent_go_out_on_their_day(keep_sent, days):
    world = running()
    jump(world, timedelta(days=10))

    sent = sent_after(world, lambda: mend_clock(world.engine, keep_sent=keep_sent), "01-15 12:00")

    assert sent == [f"01-{day:02}" for day in range(6, 6 + days)]


def test_a_mail_that_was_only_hours_early_is_not_sent_again():
    world = running()
    jump(world, timedelta(hours=22))

    def mend():
        mend_clock(world.engine, clock_is_right=True)

    assert sent_after(world, mend, "01-07 12:00") == ["01-07"]


def test_dates_missed_before_the_mending_are_caught_up(sqlite):
    world = running(sqlite)
    jump(world)
    reconcile_at(world, at("01-05 12:01"), at("01-06 11:00"), at("01-07 10:00"))
    world.clock.advance_to(at("01-07 10:00"))
    world.provider.received.clear()

    mend_clock(world.engine)

    assert world.until("01-08 12:00").sent == ["01-06", "01-07", "01-08"]


def test_a_retry_that_the_jump_ended_is_tried_again():
    world = World()
    world.save()
    [row] = world.until("01-04 08:59").rows
    retry = transitions.waiting(row, at("01-04 09:30"), Reason.PROVIDER_ERROR)
    world.engine.store.deliveries.swap([(row, retry)])
    jump(world.until("01-04 09:10"))
    assert world.outcomes[0] == "01-04 skipped superseded"

    assert mend_clock(world.engine).reopened == 1

    assert world.until("01-04 09:11").outcomes == ["01-04 sent"]


def test_a_single_date_and_a_subscription_saved_during_the_jump_go_out():
    world = World()
    world.save(every="once", start="2027-01-06")
    reconcile_at(world, world.clock.now())
    jump(world)
    ahead = World("2028-01-04 00:00", store=world.engine.store)
    ahead.save("a2", every="week", on="thu")

    assert sent_after(world, lambda: mend_clock(world.engine), "01-08 00:00") == ["01-06", "01-07"]


def test_a_dry_run_counts_the_same_and_changes_nothing():
    world = running()
    jump(world)
    before = world.rows, world.subscription

    counted = mend_clock(world.engine, dry_run=True)

    assert (world.rows, world.subscription) == before
    assert counted == mend_clock(world.engine)
    assert mend_clock(world.engine) is None


def test_a_second_jump_on_top_of_the_first_purges_nothing(sqlite):
    world = running(sqlite)
    before = world.rows

    reconcile_at(world, *(world.clock.now() + n * YEAR for n in (1, 2, 0, 1, 3)))

    assert world.rows[:2] == before


def test_a_real_outage_catches_up_at_once_and_purges_when_its_time_has_lasted(sqlite):
    world = running(sqlite)
    world.outage(at("06-01 12:00"))

    assert world.until("06-01 12:05").sent[2:] == ["05-30", "05-31", "06-01"]
    reconcile_at(world, at("06-01 12:05"), at("06-02 08:00"))
    assert world.outcomes[0] == "01-04 sent"
    assert jumped_to(sqlite, at("06-02 08:00")) is None
    reconcile_at(world, at("06-02 12:05"))
    assert "01-04 sent" not in world.outcomes


def test_a_machine_that_runs_once_a_week_still_purges(sqlite):
    world = running(sqlite)

    reconcile_at(world, at("06-01 12:00"), at("06-01 12:15"), at("06-08 12:00"))

    assert "01-04 sent" not in world.outcomes


@pytest.mark.parametrize("by", [10 * MINUTE, 6 * HOUR, 23 * HOUR, YEAR])
def test_mending_by_a_clock_that_is_behind_is_refused(by):
    world = running()
    before, behind = world.rows, on_clock(world, world.clock.now() - by).engine
    tick(behind, behind.clock.now() + MINUTE)

    with pytest.raises(ConflictError, match="--clock-is-right"):
        mend_clock(behind)

    assert world.rows == before
    assert jumped_to(world.engine.store, world.clock.now()) is None


def test_a_clock_that_is_behind_just_after_an_outage_is_refused_too():
    world = running()
    reconcile_at(world, at("01-10 12:00"))

    with pytest.raises(ConflictError, match="--clock-is-right"):
        mend_clock(on_clock(world, at("01-10 06:00")).engine)


def test_mending_by_a_clock_that_is_behind_sends_nothing_from_before_a_create_or_resume():
    world = World("01-04 07:00")
    world.save()
    subscriptions.pause(world.engine, KEY)
    subscriptions.resume(world.until("01-04 11:00").engine, KEY)
    world.save("a2")
    reconcile_at(world, world.clock.now())

    assert mend_clock(on_clock(world, at("01-04 05:00")).engine, clock_is_right=True)

    assert world.until("01-05 12:00").sent == ["01-05", "01-05"]


def test_a_jump_that_lasted_is_mended_on_the_operators_word(sqlite):
    world = running(sqlite)
    reconcile_at(world, *(world.clock.now() + YEAR + timedelta(hours=h) for h in (0, 13, 26)))

    def mend():
        mend_clock(world.engine, clock_is_right=True)

    assert sent_after(world, mend, "01-07 12:00") == ["01-06", "01-07"]


def test_the_command_mends_this_machines_store(tmp_path):
    cli = new_project(tmp_path)
    cli.ok("import", "subscriptions.csv")
    engine, now = Machine(load_project(tmp_path)).engine, datetime.now(UTC)
    assert "nothing to mend" in cli.ok("mend-clock").stdout
    for instant in (now, now + YEAR):
        tick(replace(engine, clock=VirtualClock(instant)), instant + MINUTE)

    [mended] = cli.json("mend-clock")

    due = [row["next_due_at"] for row in cli.json("list", "--status", "active")]
    assert (mended["result"], mended["subscriptions"]) == ("mended", len(due))
    assert max(map(datetime.fromisoformat, due)) < now + timedelta(days=40)
    assert "nothing to mend" in cli.ok("mend-clock").stdout
