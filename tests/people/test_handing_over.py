"""A recipient's pause and opt-out stay theirs through an export, a mirror and a delete."""

from dataclasses import replace

import pytest

from hourhand.service import subscriptions
from tests.people.helpers import (
    ANN,
    WAYS_TO_LOSE_IT,
    exported,
    key,
    listed,
    load,
    stored,
    subscribed,
)
from tests.support.links import Reader
from tests.support.world import KEY

MIRROR = "account,report,to,zone,every,at,status\na1,daily,ann@example.com,UTC,day,09:00,{}\n"


def with_another_seed(world):
    world.engine = replace(world.engine, hash_key=lambda: b"another")
    return world


def test_each_pause_keeps_its_owner_through_export_and_import(world, new_world):
    subscribed(world).do("pause")
    world.save("team", status="paused")
    target = with_another_seed(new_world())
    assert [load(target, exported(world)).unchanged for _ in range(2)] == [0, 2]
    assert listed(target) == {"a1": "paused", "team": "paused"}
    assert Reader.of(target.engine, KEY).do("resume").status == 200
    assert Reader.of(target.engine, key("team")).do("resume").status == 409


def test_a_late_mirror_of_a_pause_does_not_lock_the_recipient_out(world):
    ann = subscribed(world)
    ann.do("pause")
    for _ in range(2):
        load(world, MIRROR.format("paused"))
        assert listed(world) == {"a1": "paused"}
        assert ann.do("resume").status == 200
    load(world, MIRROR.format("active"))
    load(world, MIRROR.format("paused"))
    assert ann.do("resume").status == 409, "the list had caught up, so this pause is the team's"


@pytest.mark.parametrize("way", ["delete", "erase"])
@pytest.mark.parametrize("moved", [False, True])
def test_a_pause_stays_the_recipients_when_it_is_made_again(world, new_world, way, moved):
    subscribed(world).do("pause")
    WAYS_TO_LOSE_IT[way](world)
    if moved:
        text, world = exported(world), new_world()
        load(world, text)
    world.engine.store.purge(world.clock.now().replace(year=2037))
    ann = subscribed(world, to=ANN.upper())
    assert listed(world) == {"a1": "paused"}
    assert (ann.do("resume").status, listed(world)) == (200, {"a1": "active"})


def test_an_opt_out_moves_to_a_store_with_any_seed_and_can_be_undone_there(world, new_world):
    ann = subscribed(world, tenant="acme")
    subscribed(world, "paused", tenant="acme").do("pause")
    world.save("team", to=ANN, tenant="acme", status="paused")
    world.save("own", to=ANN, tenant="acme", status="unsubscribed")
    ann.one_click()
    target = with_another_seed(new_world())
    target.save("there", to=ANN, tenant="acme")
    assert load(target, exported(world)).bad == 0
    assert load(target, exported(world)).unchanged == load(world, exported(world)).unchanged == 4
    target.save("later", to=ANN, tenant="acme")
    assert set(stored(target).values()) == {"unsubscribed"}
    subscriptions.resume(target.engine, key("there"), resubscribe=True)
    stopped = {name: status for name, status in listed(target).items() if status != "active"}
    assert stopped == {"paused": "paused", "team": "paused", "own": "unsubscribed"}
    assert Reader.of(target.engine, key("paused")).do("resume").status == 200
    assert Reader.of(target.engine, key("team")).do("resume").status == 409


def test_an_opt_out_whose_address_is_gone_moves_only_with_the_seed(world, new_world):
    ann = subscribed(world)
    subscriptions.delete(world.engine, KEY)
    ann.one_click()
    text = exported(world)
    assert "ann" not in text
    [refusal] = load(with_another_seed(new_world()), text).bad_rows
    assert "same seed" in refusal.message
    load(target := new_world(), text)
    assert target.save("b", to=ANN).subscription.status == "unsubscribed"
