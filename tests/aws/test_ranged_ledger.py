"""An edit on DynamoDB reads the end of a subscription's ledger, however long that is."""

from datetime import timedelta

import pytest

from hourhand.model import Delivery, DeliveryKey, State
from hourhand.service import subscriptions
from hourhand.service.deliveries.actions import Action, act_on
from tests.support.operating import once
from tests.support.stores import clients_of, new_store
from tests.support.world import KEY, World, at

NOW = at("01-04 00:00")


def with_ledger(days, state=lambda ago: State.SENT):
    world = World(store=new_store("dynalite"), settings={"retention": timedelta(days=3000)})
    world.save()
    rows = [
        Delivery(
            key=DeliveryKey(*KEY, (due_at := NOW - timedelta(days=ago)).date(), 0),
            state=state(ago),
            revision=1,
            zone="UTC",
            due_at=due_at,
            wake_at=due_at,
        )
        for ago in range(1, days + 1)
    ]
    assert all(world.engine.store.deliveries.swap([(None, row) for row in rows]))
    return world, rows


def test_an_edit_reads_no_more_of_a_long_ledger_than_of_a_short_one():
    events, counts = clients_of("dynalite")["dynamodb"].meta.events, []

    def count(parsed, **_):
        counts[-1] += len(parsed["Items"])

    for days in (60, 240):
        world, _ = with_ledger(days)
        counts.append(0)
        events.register("after-call.dynamodb.Query", count)
        try:
            world.edit(at="10:00")
        finally:
            events.unregister("after-call.dynamodb.Query", count)

    assert 0 < counts[0] == counts[1] < 70


def test_a_pause_cancels_a_backlog_however_far_back_it_goes():
    world, _ = with_ledger(40, lambda ago: State.PENDING if ago <= 30 else State.SENT)

    subscriptions.pause(world.engine, KEY)

    assert world.outcomes.count("12-05 cancelled paused") == 1
    assert not any(row.open for row in world.rows)


@pytest.mark.parametrize("paused", [False, True])
def test_a_pause_stops_the_retry_of_an_old_date_that_a_worker_has_just_read(paused, monkeypatch):
    world, rows = with_ledger(40, lambda ago: State.FAILED if ago == 40 else State.SENT)
    act_on(world.engine, Action.RETRY, rows[-1].key)
    table, put = world.engine.store.deliveries, world.engine.store.deliveries.put
    pause = once(lambda: paused and subscriptions.pause(world.engine, KEY))

    async def pause_first(old, new):
        pause()
        return await put(old, new)

    monkeypatch.setattr(table, "put", pause_first)

    assert world.until("01-04 00:05").sent == ([] if paused else ["11-25"])
    assert world.outcomes[0] == ("11-25 cancelled paused" if paused else "11-25 sent")
