"""What a tick and a reconcile ask of the store, and what they wake."""

import threading
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import pytest

from functions.reconcile.handler import handler
from hourhand.dispatch import transitions
from hourhand.dispatch.reconcile import reconcile
from hourhand.dispatch.tick import tick
from hourhand.model import Lane, Policy, Reason
from hourhand.ports import Backlog, Measure
from hourhand.records.holds import hold_key
from hourhand.records.notes import WAITING
from hourhand.records.waiting import clear_waiting, mark_deferred, mark_waiting, waiting_reports
from hourhand.records.writes import read_note
from tests.support.notes import plant
from tests.support.stores import clients_of, new_store
from tests.support.world import World, at


def run(chore, world, when, engine=None):
    world.clock.advance_to(at(when))
    chore(engine or world.engine, world.clock.now() + timedelta(minutes=1))


def with_reports(world, count):
    return replace(world.engine, reports={f"r{n}": Policy(name=f"r{n}") for n in range(count)})


def staged(count=1, **options):
    world = World(**options)
    world.save_many(count)
    run(tick, world, "01-04 08:55")
    return world


def put_off(world, until):
    """As a writer that does not mark."""
    changes = [(row, transitions.waiting(row, at(until), Reason.THROTTLED)) for row in world.rows]
    world.engine.store.deliveries.swap(changes)
    world.lose_queue()
    return world.engine.store


def woken(world):
    return sum(row.lane is Lane.QUEUED for row in world.rows)


def requests_of(chore, reports):
    """On DynamoDB with 16 shards, once the first turn has made its notes."""
    world, made = World(store=new_store("dynalite", shards=16)), []
    engine, events = with_reports(world, reports), clients_of("dynalite")["dynamodb"].meta.events
    run(chore, world, "01-04 00:00", engine)

    def count(model, **_):
        made.append(model.name)

    events.register("before-call.dynamodb", count)
    try:
        run(chore, world, "01-04 00:01", engine)
    finally:
        events.unregister("before-call.dynamodb", count)
    return made


def test_an_idle_ticks_requests_do_not_grow_with_the_reports():
    one, ten = requests_of(tick, 1), requests_of(tick, 10)

    assert sorted(one) == sorted(ten)
    due_index, follow_ups = 16, 1
    assert ten.count("Query") == due_index + follow_ups


def test_the_idle_reconcile_function_looks_once_at_each_open_lane(monkeypatch):
    def function(engine, until):
        monkeypatch.setattr("functions.reconcile.handler.deadline", lambda *_, **__: until)
        handler.__wrapped__(SimpleNamespace(engine=engine), {}, None)

    lanes, due_index, notes = 10 * 2 * 16, 2 * 16, 6
    assert lanes < requests_of(function, 10).count("Query") <= lanes + due_index + notes


def test_dynamodb_is_asked_for_all_shards_side_by_side():
    everyone = threading.Barrier(16, timeout=20)
    store = new_store("dynalite", shards=16)

    assert store.each_shard(lambda shard: (everyone.wait(), shard)[1]) == list(range(16))


@pytest.mark.parametrize("chore", [tick, reconcile])
def test_empty_reports_do_not_run_past_the_deadline(chore, monkeypatch):
    world = World()
    store, engine = world.engine.store, with_reports(world, 30)
    for report in engine.reports:
        mark_waiting(store, report, world.clock.now())
    lane = store.lane
    monkeypatch.setattr(store, "lane", lambda *a, **k: (world.clock.sleep(10), lane(*a, **k))[1])

    run(chore, world, "01-04 00:00", engine)

    assert world.clock.now() == at("01-04 00:01")


def test_rows_that_nobody_marked_are_woken_by_the_next_reconcile():
    world = staged()
    put_off(world, "01-04 09:01")

    run(tick, world, "01-04 09:00")
    assert woken(world) == 0
    run(reconcile, world, "01-04 09:00")
    assert woken(world) == 1


def test_a_mark_lasts_while_any_row_waits_and_then_goes():
    world = staged()
    store = put_off(world, "01-04 12:00")
    mark_waiting(store, "daily", world.clock.now())

    run(tick, world, "01-04 10:00")
    assert (woken(world), list(waiting_reports(store))) == (0, ["daily"])
    run(tick, world, "01-04 11:55")
    assert (woken(world), waiting_reports(store)) == (1, {})


def test_a_fresh_mark_outlasts_an_index_that_shows_nothing_yet():
    world = World()
    mark_waiting(world.engine.store, "daily", world.clock.now())

    run(tick, world, "01-04 00:04")

    assert "daily" in waiting_reports(world.engine.store)


def test_a_mark_made_since_the_lane_was_read_is_not_cleared():
    store = World().engine.store
    mark_waiting(store, "daily", at("01-04 09:00"))
    mark_waiting(store, "daily", at("01-04 09:10"))

    clear_waiting(store, "daily", at("01-04 09:00"))

    assert waiting_reports(store) == {"daily": at("01-04 09:10")}


def test_marking_again_within_a_minute_writes_nothing():
    store = World().engine.store
    mark_waiting(store, "daily", at("01-04 09:00"))
    first = read_note(store, WAITING)

    mark_waiting(store, "daily", at("01-04 09:00:59"))

    assert read_note(store, WAITING) == first


def test_a_probe_wakes_ten_rows_and_all_wake_if_nobody_probes():
    world = staged(40)
    store = put_off(world, "01-04 09:00")
    mark_waiting(store, "daily", world.clock.now())
    hold = {"reason": "provider_down", "until": at("01-04 09:05").isoformat(), "detail": ""}
    plant(store, hold_key("daily"), hold)

    counts = []
    for when in ("01-04 09:04", "01-04 09:05", "01-04 09:07"):
        run(tick, world, when)
        counts.append(woken(world))

    assert counts == [0, 10, 40]


@pytest.mark.parametrize(
    ("marked_at", "in_flight", "requeued"),
    [("01-04 09:45", 1, 0), ("01-04 09:39", 1, 1), ("01-04 09:45", 0, 1)],
)
def test_jobs_that_a_worker_hides_are_not_taken_for_lost(marked_at, in_flight, requeued):
    world = staged()
    world.queue.backlog = lambda *_: Backlog(0, in_flight)
    mark_deferred(world.engine.store, "daily", at(marked_at))

    run(reconcile, world, "01-04 10:00")

    assert world.measured(Measure.REQUEUED) == requeued


def test_an_expired_lease_is_taken_back_behind_a_backlog():
    world = staged(3)
    engine, first = world.engine, world.rows[0]
    claimed = transitions.claimed(
        engine.settings, first, engine.reports["daily"], at("01-04 09:00")
    )
    engine.store.deliveries.swap([(first, claimed)])

    run(reconcile, world, "01-04 09:10")

    assert world.outcomes == ["01-04 pending worker_lost", "01-04 pending", "01-04 pending"]
    assert world.measured(Measure.REQUEUED) == 0
