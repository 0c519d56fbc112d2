import heapq
from collections import Counter
from datetime import timedelta
from itertools import pairwise

from hourhand.dispatch.holds import halt_key
from hourhand.dispatch.pace import Pace
from hourhand.dispatch.writes import drop_note, put_note
from hourhand.model import Answer, Outcome, Policy, Quota
from hourhand.service import subscriptions
from hourhand.service.drafts import parse_draft
from hourhand.simulator.simulation import Simulation
from tests.support.world import World, at, due_now, fields

LATER = at("01-04 09:05")


def test_being_throttled_for_days_is_waiting_not_failing():
    world = World()
    world.save(every="week", on="mon")
    world.provider.send = lambda _: Outcome(Answer.THROTTLED, retry_after=timedelta(minutes=30))
    assert world.until("01-07 00:00").outcomes[0].startswith("01-04 pending")

    del world.provider.send
    assert world.until("01-07 01:00").outcomes == ["01-04 sent"]
    assert world.rows[0].attempts == 1


def test_five_minutes_of_silence_in_a_burst_leave_under_one_percent_unknown():
    world = World()
    world.save_many(10_000)
    world.provider.answers(Answer.UNKNOWN, until=LATER)

    counts = Counter(world.until("01-04 09:15").outcomes)

    assert 0 < counts["01-04 unknown no_answer"] < 100
    assert counts["01-04 sent"] == 10_000 - counts["01-04 unknown no_answer"]
    assert world.sent == ["01-04"] * 10_000


def test_workers_together_keep_to_four_fifths_of_the_providers_rate():
    world = World()
    world.provider.quota = lambda: Quota(per_second=10)
    paces = [Pace(world.engine, world.provider) for _ in range(3)]
    slots = [pace.take(world.clock.now(), 80) for _ in range(72) for pace in paces]

    assert min(b - a for a, b in pairwise(sorted(slots))) == timedelta(seconds=1 / 8)


def test_sends_are_spaced_by_the_projects_rate():
    world, _ = due_now(20, settings={"send_rate": 5}, concurrency=1)
    accepted = sorted(row.accepted_at for row in world.until("01-04 09:05").rows)

    assert {b - a for a, b in pairwise(accepted)} == {timedelta(seconds=0.2)}


def test_a_spent_daily_cap_is_waited_out():
    world = World()
    world.provider.quota = lambda: Quota(per_day=10)
    world.save_many(20, every="week", on="mon")

    assert len(world.until("01-05 09:00").sent) == 8
    assert "01-04 pending daily_cap" in world.outcomes
    assert len(world.until("01-06 09:00").sent) == 16
    assert world.until("01-07 09:00").outcomes == ["01-04 sent"] * 20


def test_a_halt_stops_a_batch_within_seconds_and_loses_nothing():
    world, _ = due_now(50, concurrency=1)
    send = world.provider.send

    def send_and_halt(message):
        put_note(world.engine.store, halt_key("daily"), {})
        world.clock.sleep(1)
        return send(message)

    world.provider.send = send_and_halt
    assert len(world.until("01-04 12:00").sent) == 2

    world.provider.send = send
    drop_note(world.engine.store, halt_key("daily"))
    assert world.until("01-04 12:02").outcomes == ["01-04 sent"] * 50


def test_tries_that_the_provider_refused_do_not_spend_the_cap():
    world = World(settings={"daily_cap": 300})
    world.save_many(100)
    world.provider.answers(Answer.RETRYABLE, until=at("01-04 09:30"))

    assert world.until("01-04 10:00").outcomes == ["01-04 sent"] * 100


def test_one_reports_set_up_fault_holds_no_other_report():
    world = World()
    world.engine.reports["unverified"] = Policy(name="unverified")
    Simulation.__init__(world, world.engine)
    world.save_many(10, at="09:30")
    broken = [fields(f"b{n}", report="unverified") for n in range(20)]
    subscriptions.save(world.engine, [parse_draft(each, world.engine.reports) for each in broken])
    send = world.provider.send
    world.provider.send = lambda m: (
        send(m) if m.key.report == "daily" else Outcome(Answer.THROTTLED)
    )

    accepted = [row.accepted_at for row in world.until("01-04 09:40").rows if row.accepted_at]
    assert len(accepted) == 10
    assert max(accepted) <= at("01-04 09:30:06")


def test_one_delivery_that_is_always_throttled_holds_nobody():
    world = World()
    world.save("stuck", at="08:00")
    world.save()
    send = world.provider.send
    world.provider.send = lambda m: send(m) if m.key.account == "a1" else Outcome(Answer.THROTTLED)

    assert world.until("01-04 09:10").rows[0].accepted_at == at("01-04 09:00")


def test_deliveries_that_expired_during_a_hold_do_not_keep_it_shut():
    world = World(expires_after=timedelta(minutes=15))
    world.save_many(600)
    world.save("later", at="09:19")
    world.provider.answers(Answer.THROTTLED, until=at("01-04 09:20"))

    assert [key.account for key in world.until("01-04 09:25").provider.received] == ["later"]


def test_probes_thin_out_during_hours_of_silence():
    world = World()
    world.save_many(300)
    world.provider.answers(Answer.UNKNOWN, until=at("01-04 13:00"))

    counts = Counter(row.state for row in world.until("01-04 13:15").rows)
    assert counts["unknown"] < 60
    assert counts["sent"] == 300 - counts["unknown"]


def test_a_claim_lasts_through_the_wait_for_its_slot():
    world, _ = due_now(3, has_source=True, concurrency=1, settings={"send_rate": 1 / 200})
    sleep, leases = world.clock.sleep, []

    def sleep_and_look(seconds):
        sleep(seconds)
        leases.extend(r.lease_until - world.clock.now() for r in world.rows if r.lease_until)

    world.clock.sleep = sleep_and_look
    world.worker.deliver("daily", [row.key for row in world.rows], at("01-05 00:00"))

    assert (len(leases), len(world.sent)) == (2, 3)
    assert min(leases) > timedelta()


def test_many_slow_workers_together_reach_a_high_rate():
    world = World(settings={"send_rate": 500})
    start, sent = world.clock.now(), 0
    paces = [Pace(world.engine, world.provider) for _ in range(20)]
    free = [(start, number) for number in range(20)]
    while free[0][0] < start + timedelta(seconds=40):
        now, number = heapq.heappop(free)
        slot = paces[number].take(now, 1000)
        heapq.heappush(free, (max(slot, now) + timedelta(seconds=0.02), number))
        sent += slot < start + timedelta(seconds=40)

    assert 0.85 * 500 * 40 < sent <= 500 * 40
