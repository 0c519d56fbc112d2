"""An action that carries the version which its caller saw is refused once that has passed."""

import re

import pytest
import urllib3

from hourhand.client import ConflictError
from hourhand.model import Answer, stamp_text
from hourhand.service.deliveries.actions import Action, act_on
from hourhand.service.deliveries.backfill import backfill
from hourhand.service.deliveries.finding import Selection
from hourhand.service.health import switch
from tests.support.cli import new_project
from tests.support.operating import answered, on_each_store
from tests.support.stores import new_store
from tests.support.world import World, at
from tests.web.api.served import InProcess
from tests.web.console.test_pages import Console

PUT = [
    "put",
    "a1",
    "daily-summary",
    "--to=a1@example.com",
    "--zone=UTC",
    "--every=day",
    "--at=8:00",
]


def silent(kind, folder, count=1):
    """Unknown deliveries, and a provider that will answer no resend either."""
    world = answered(Answer.UNKNOWN, count, store=new_store(kind, folder))
    world.provider.answers(Answer.UNKNOWN, at("01-05 00:00"))
    return world


@on_each_store
def test_two_who_read_one_unknown_delivery_resend_it_once(kind, tmp_path):
    world = silent(kind, tmp_path)
    client = InProcess(world).client
    [row] = client.deliveries("a1")
    client.act("resend", row.key, stamp=row.stamp)
    assert world.until("01-04 10:02").outcomes == ["01-04 unknown no_answer"]

    with pytest.raises(ConflictError, match="changed since you read it") as refusal:
        client.act("resend", row.key, stamp=row.stamp)

    assert refusal.value.field == "stamp"
    assert world.until("01-04 10:04").rows[0].attempts == 2
    assert client.act("settle_sent", row.key, stamp=client.delivery(row.key).stamp).state == "sent"


def test_a_bulk_action_refuses_only_the_deliveries_that_have_changed(tmp_path):
    world = silent("sqlite", tmp_path, 3)
    client = InProcess(world).client
    stamps = {row.key: row.stamp for row in client.deliveries(state="unknown")}
    first, *rest = sorted(stamps)
    client.act("resend", first)
    world.until("01-04 10:02")

    acted = client.act_on_many("resend", stamps=stamps)

    assert ([each.key for each in acted.refused], sorted(r.key for r in acted.done)) == (
        [first],
        rest,
    )


def test_a_repeated_form_in_the_console_resends_once(tmp_path):
    world = silent("sqlite", tmp_path)
    console = Console(world)
    form = dict(re.findall(r'name="(key|stamp)" value="([^"]*)"', console("attention")))
    assert "queued to be sent again" in console("act", do="resend", **form)
    world.until("01-04 10:02")

    assert "was left as it is" in console("act", do="resend", **form)
    assert world.until("01-04 10:04").rows[0].attempts == 2


@on_each_store
@pytest.mark.parametrize("action", ["pause", "resume", "delete", "send_now"])
def test_an_action_on_a_subscription_needs_the_present_revision(action, kind, tmp_path):
    world = World(store=new_store(kind, tmp_path))
    world.save()
    act = getattr(InProcess(world).client, action)
    before = world.edit(name="Ada")

    with pytest.raises(ConflictError, match="at revision 2, not 1"):
        act("a1", "daily", revision=1)

    assert (world.subscription.revision, world.rows) == (before.revision, [])
    act("a1", "daily", revision=2)


def test_a_pause_whose_answer_was_lost_is_not_taken_for_a_conflict():
    api = InProcess()
    api.world.save()

    def lose_the_answer(carry_out):
        carry_out()
        raise urllib3.exceptions.ProtocolError("Connection aborted.")

    api.faults.append(lose_the_answer)
    assert api.client.pause("a1", "daily", revision=1).status == "paused"


@on_each_store
def test_an_old_stamp_does_not_lift_a_later_halt(kind, tmp_path):
    world = World(store=new_store(kind, tmp_path))
    client = InProcess(world).client
    [mine] = client.halt(why="Wrong figures")
    client.unhalt(stamp=mine.stamp)
    [theirs] = client.halt(why="Wrong recipients")

    with pytest.raises(ConflictError, match="Wrong recipients"):
        client.unhalt(stamp=mine.stamp)
    assert "Wrong recipients" in Console(world)("unhalt", report="", stamp=mine.stamp)

    assert len(switch.holds(world.engine)) == 1
    assert client.unhalt(stamp=theirs.stamp) == []


def test_the_commands_take_a_revision_or_a_stamp(tmp_path):
    cli = new_project(tmp_path)
    cli.ok(*PUT)
    cli.ok("pause", "a1", "daily-summary", "--revision=1")
    for command in ("resume", "delete", "send-now"):
        assert "at revision 2, not 1" in cli.refused(command, "a1", "daily-summary", "--revision=1")
    cli.ok("resume", "a1", "daily-summary", "--revision=2")

    [row] = cli.json("send-now", "a1", "daily-summary", "--revision=3")
    assert "changed since" in cli.refused("cancel", "--key", row["key"], "--stamp", "0")
    assert "for each --key" in cli.refused("cancel", "a1", "--stamp", row["stamp"])
    [done] = cli.json("cancel", "--key", row["key"], "--stamp", row["stamp"])
    assert done["state"] == "cancelled"

    [entry], [halt] = cli.json("suppress", "a1@example.com"), cli.json("halt", "--local")
    assert "suppressed again" in cli.refused("unsuppress", "a1@example.com", "--stamp", "0")
    assert "halted it again" in cli.refused("unhalt", "--stamp", "0")
    assert cli.json("unsuppress", "a1@example.com", "--stamp", entry["stamp"])[0]["result"]
    assert cli.json("unhalt", "--stamp", halt["stamp"])[0]["result"] == "lifted"


@on_each_store
def test_a_backfill_is_refused_if_the_delivery_was_cancelled_again_since(kind, tmp_path):
    world = World("01-04 08:58", store=new_store(kind, tmp_path))
    world.save()
    switch.halt(world.engine)
    key = world.until("01-04 09:01").rows[0].key

    def backfilled(seen):
        [step] = backfill(world.engine, Selection(keys=(key,), stamps={key: stamp_text(seen)}))
        return len(step.done), [each.outdated for each in step.refused]

    first = act_on(world.engine, Action.CANCEL, key)
    assert backfilled(first) == (1, [])
    second = act_on(world.engine, Action.CANCEL, key)

    assert (backfilled(first), world.rows) == ((0, [True]), [second])
    assert backfilled(second) == (1, [])


def test_a_dry_run_gives_the_stamps_with_which_to_do_just_that(tmp_path):
    client = InProcess(silent("sqlite", tmp_path, 2)).client
    planned = client.act_on_many("resend", all=True, dry_run=True).done

    acted = client.act_on_many("resend", stamps={row.key: row.stamp for row in planned})

    assert (len(acted.done), acted.refused) == (2, [])


@pytest.mark.parametrize("action", ["delete", "send_now"])
def test_a_repeat_after_a_lost_answer_is_not_refused_for_its_revision(action):
    api = InProcess()
    api.world.save()

    def lose_the_answer(carry_out):
        carry_out()
        if action == "send_now":
            api.world.edit(name="Ada")
        raise urllib3.exceptions.ProtocolError("Connection aborted.")

    api.faults.append(lose_the_answer)
    getattr(api.client, action)("a1", "daily", revision=1)
    assert (len(api.requests), len(api.world.rows)) == (2, action == "send_now")
