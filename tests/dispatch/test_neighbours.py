"""No receiver and no delivery holds up another."""

from collections import Counter
from datetime import timedelta

import pytest

from hourhand.dispatch import transitions
from hourhand.model import Answer, Outcome
from hourhand.service import subscriptions
from hourhand.simulator.simulation import BlankComposer
from tests.support.world import World, at, on_each_platform


def hooks(world, host, count):
    drafts = [world.draft(f"{host}{n}", to=f"https://{host}.example.com/{n}") for n in range(count)]
    subscriptions.save(world.engine, drafts)


def receivers(world, seconds):
    """Each host answers after its seconds, or times out at 20. Gives the most at once, by host."""
    send, busy, most = world.provider.send, Counter(), Counter()

    def receive(message):
        host = message.to.split("/")[2].split(".")[0]
        busy[host] += 1
        most[host] = max(most[host], busy[host])
        wait = min(seconds.get(host, 0.05), 20)
        world.clock.sleep(wait)
        busy[host] -= 1
        return Outcome(Answer.RETRYABLE, timed_out=True) if wait == 20 else send(message)

    world.provider.send = receive
    return most


@on_each_platform
@pytest.mark.parametrize("hanging", [{"a": 50}, dict.fromkeys("abcde", 100)], ids=["one", "five"])
def test_hosts_that_hang_delay_no_other_host_and_catch_up_later(hanging, platform):
    world = World(channel="webhook", platform=platform)
    for host, count in hanging.items():
        hooks(world, host, count)
    hooks(world, "well", 200)
    seconds = dict.fromkeys(hanging, 999)
    most = receivers(world, seconds)

    assert len(world.until("01-04 09:00:05").sent) == 200
    assert most["a"] == 2 < most["well"] <= 10

    world.until("01-04 09:05")
    seconds.clear()
    assert len(world.until("01-04 09:09").sent) == 200 + sum(hanging.values())


@on_each_platform
def test_a_slow_host_is_served_in_full_beside_a_quick_one(platform):
    world = World(channel="webhook", platform=platform)
    hooks(world, "a", 200)
    hooks(world, "well", 200)
    receivers(world, {"a": 3})

    assert (
        sum(key.account[0] == "w" for key in world.until("01-04 09:00:05").provider.received) == 200
    )
    assert len(world.until("01-04 09:02:15").sent) == 400


@on_each_platform
def test_a_delivery_whose_worker_died_under_it_is_next_tried_with_nothing_in_flight(platform):
    beside = []

    class Source(BlankComposer):
        def compose(self, subscription, delivery):
            for _ in range(2):
                if delivery.key.account == "killer":
                    beside.append(sum(r.state in ("claimed", "sending") for r in world.rows) - 1)
                world.clock.sleep(0.1)
            return super().compose(subscription, delivery)

    options = {"seconds_each": 1, "others": ["other"], "platform": platform}
    world = World(has_source=True, composer=Source(), **options)
    world.save("killer", at="08:50")
    world.until("01-04 08:49").lose_queue()
    [old] = world.rows
    policy = world.engine.reports["daily"]
    claim = transitions.claimed(world.engine, old, policy, old.due_at)
    lost = transitions.abandoned(world.engine, claim, policy, at("01-04 08:59"))
    # As if it had then waited out a halt, until the moment at which the others are due.
    row = transitions.waiting(
        lost, at("01-04 09:00") + timedelta(seconds=platform == "machine"), None
    )
    world.engine.store.deliveries.swap([(old, row)])
    world.save_many(40)
    if platform == "machine":  # On a stack, another report has an invocation of its own.
        world.save_many(40, prefix="o", report="other")

    world.until("01-04 09:01")
    assert beside == [0, 0]
    assert set(world.outcomes) == {"01-04 sent"}
    assert not any(row.alone for row in world.rows)
