"""The backend saves its whole list every night, and its list changes under the recipients."""

import pytest

from hourhand.dispatch.tick import tick
from hourhand.errors import ConflictError
from hourhand.service import subscriptions
from hourhand.service.subscriptions.log import log
from tests.people.helpers import ANN, BOB, key, listed, load, mailed, stored, subscribed
from tests.support.world import KEY, World, at


def mirror(world, *rows, **options):
    """Each row is an account, an address, a tenant and a status."""
    lines = [f"{row},daily,UTC,day,09:00" for row in rows]
    text = "\n".join(["account,to,tenant,status,report,zone,every,at", *lines])
    return load(world, text, **options)


@pytest.mark.parametrize("deleted", [False, True])
def test_an_opt_out_follows_her_to_the_tenant_that_she_is_given(world, deleted):
    subscribed(world, "b")
    subscribed(world).one_click()
    if deleted:
        subscriptions.delete(world.engine, KEY)
    rows = [f"new,{ANN},acme,", f"a1,{ANN.upper()},acme,", f"b,{ANN},acme,", f"bob,{BOB},acme,"]
    mirror(world, *rows, f"other,{ANN},globex,")
    assert stored(world)["new"] == "unsubscribed"
    assert mailed(world.until("01-04 09:05")) == ["bob", "other"]

    subscriptions.resume(world.engine, key("new"), resubscribe=True)
    assert mirror(world, *rows).updated == 0
    assert set(stored(world.until("01-04 09:10")).values()) == {"active"}


@pytest.mark.parametrize("tenant", ["globex", None])
def test_it_follows_when_the_tenant_is_changed_or_cleared(tenant):
    world = World()
    ann = subscribed(world, tenant="acme")
    subscribed(world, "there", tenant=tenant)
    ann.one_click()
    world.edit(tenant=tenant)
    subscribed(world, "later", tenant=tenant)
    assert set(listed(world).values()) == {"unsubscribed"}
    tick(world.until("01-04 00:05").engine, at("01-04 00:06"))
    assert set(stored(world).values()) == {"unsubscribed"}
    assert ann.do("resubscribe").status == 200
    assert set(stored(world).values()) == {"active"}


def test_it_is_not_carried_by_a_rehearsal_a_refused_change_or_another_person():
    world = World()
    subscribed(world).one_click()
    subscribed(world, "there", tenant="acme")
    world.save("bob", to=BOB, tenant="acme")
    mirror(world, f"a1,{ANN},acme,", dry_run=True)
    subscriptions.edit(world.engine, KEY, {"tenant": "acme"}, dry_run=True)
    with pytest.raises(ConflictError):
        subscriptions.put(world.engine, world.draft("a1", to=ANN, tenant="acme"), revision=1)
    world.edit(to=BOB, tenant="acme")
    assert listed(world) == {"a1": "unsubscribed", "there": "active", "bob": "active"}


def test_a_list_that_catches_up_with_her_resume_changes_nothing(world):
    ann = subscribed(world)
    ann.do("pause")
    ann.do("resume")
    assert mirror(world, f"a1,{ANN},,active").unchanged == 1
    assert [each.action for each in log(world.engine, "a1")] == ["created", "paused", "resumed"]


@pytest.mark.parametrize(("day", "answer"), [("01-10", 200), ("01-12", 409)])
def test_a_paused_is_the_teams_once_no_mirror_can_be_that_late(day, answer):
    world = World()
    ann = subscribed(world)
    ann.do("pause")
    ann.do("resume")
    world.until(f"{day} 00:00").save(to=ANN, status="paused")
    assert ann.do("resume").status == answer
