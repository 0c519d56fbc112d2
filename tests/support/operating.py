"""Worlds in which something has gone wrong, for tests of the operator's services."""

from dataclasses import replace

import pytest

from hourhand.model import Answer, changed
from hourhand.records.writes import update
from hourhand.simulator.simulation import Simulation
from tests.support.world import KEY, World, at

on_each_store = pytest.mark.parametrize("kind", ["sqlite", "dynalite"])


def answered(answer, count=1, **options):
    """At 10:00 on 4 January, after the provider has answered `count` accounts' mail like this."""
    world = World(**options)
    world.save() if count == 1 else world.save_many(count)
    world.provider.answers(answer, at("01-04 10:00"))
    return world.until("01-04 10:00")


def failed(count=1, **options):
    return answered(Answer.PERMANENT, count, **options)


def rewire(world, **parts):
    """Replace parts of the engine. The provider starts counting afresh."""
    Simulation.__init__(world, replace(world.engine, **parts))
    return world


def tamper(world, key=KEY, **fields):
    update(world.engine.store.subscriptions, key, lambda old: changed(old, **fields))


def lose(world, *days):
    """Remove the rows of these days of the month, as only a fault would."""
    world.engine.store.deliveries.remove([r for r in world.rows if r.key.local_date.day in days])


def watch(monkeypatch, target, *methods, before=lambda *arguments: None):
    """The arguments of each call of these methods from now on. `before` runs ahead of each."""
    calls = []

    def watched(method):
        def call(*arguments, **options):
            calls.append(arguments)
            before(*arguments)
            return method(*arguments, **options)

        return call

    for name in methods:
        monkeypatch.setattr(target, name, watched(getattr(target, name)))
    return calls


def once(action):
    """For `watch`: does `action` the first time only."""
    pending = [action]
    return lambda *arguments: pending and pending.pop()()
