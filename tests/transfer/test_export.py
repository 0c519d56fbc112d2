"""An export imports again unchanged, and another store carries on from it."""

import csv
import io
import re
from dataclasses import replace

import pytest

from hourhand.dispatch.revise import unsubscribe
from hourhand.errors import HourhandError
from hourhand.model import Actor, SubscriptionKey
from hourhand.service import subscriptions
from hourhand.service.privacy import accounts, suppressions
from hourhand.transfer.exporter import export_rows, write_csv, write_json_lines
from tests.support.stores import new_store
from tests.support.world import KEY, World

NAMES = ["=1+1", "'=quoted", "a;@b\n-c", "'plain", "山田"]


def exported(world, write=write_json_lines):
    write(export_rows(world.engine), out := io.StringIO(newline=""))
    return out.getvalue()


def key(account):
    return SubscriptionKey(account, "daily")


@pytest.fixture
def busy(world):
    for n, name in enumerate(NAMES):
        world.save(f"-{n}", name=name, params={"k": name}, at=["09:00", "17:00"], locale="de_DE")
    world.save(every="month", on="last business day", holidays="US", closed=["2027-01-29"])
    subscriptions.edit(world.engine, KEY, {"zone": "Asia/Tokyo"}, by=Actor.RECIPIENT)
    subscriptions.edit(world.engine, key("-4"), {"at": "17:00"})
    world.until("01-05 12:00")
    subscriptions.pause(world.engine, key("-0"))
    for account in ("-1", "-2"):
        unsubscribe(world.engine, key(account), by=Actor.RECIPIENT)
    subscriptions.delete(world.engine, key("-2"))
    suppressions.suppress(world.engine, "gone@example.com", "bounced")
    return world


@pytest.mark.parametrize("write", [write_json_lines, write_csv])
def test_an_export_imports_again_with_every_row_unchanged(busy, load, stored, write):
    before = stored("stamp")
    summary = load(exported(busy, write))
    assert (summary.unchanged, summary.suppressions, summary.bad) == (5, 2, 0)
    assert stored("stamp") == before


@pytest.mark.parametrize(("kind", "write"), [("sqlite", write_csv), ("dynalite", write_json_lines)])
def test_another_store_ends_up_with_the_same_export(busy, load, tmp_path, kind, write):
    target = World("01-05 12:00", store=new_store(kind, tmp_path))
    assert load(exported(busy, write), target).created == 5
    assert sorted(exported(target).splitlines()) == sorted(exported(busy).splitlines())
    assert load(exported(busy, write), target).unchanged == 5
    assert target.save("-2").subscription.status == "unsubscribed"
    assert suppressions.find(target.engine, "gone@example.com").reason == "bounced"


@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_csv_cell_can_become_a_formula(busy, delimiter):
    rows = csv.reader(io.StringIO(exported(busy, write_csv), newline=""), delimiter=delimiter)
    assert not [cell for row in rows for cell in row if re.match("[-=+@]", cell)]


def test_a_date_sent_before_its_time_was_moved_is_not_sent_again(world, load):
    world.save()
    world.until("01-04 10:00").edit(at="15:00")
    load(exported(world), target := World("01-04 10:00"))
    assert target.until("01-06 00:00").sent == ["01-05"]


def test_the_rest_of_a_day_with_several_times_is_sent_and_no_more(world, load):
    world.save(at=["09:00", "17:00"])
    world.until("01-04 10:00").edit(at=["12:00", "17:00"])
    load(exported(world), target := World("01-04 10:00"))
    assert target.until("01-05 13:00").sent == ["01-04/1", "01-05"]


def test_a_business_day_that_moves_after_it_was_sent_is_not_sent_again(world, load):
    world.save(every="month", on="last business day", closed=["2027-01-29"])
    assert world.until("01-28 10:00").sent == ["01-28"]
    world.edit(closed=None)
    load(exported(world), target := World("01-28 10:00"))
    assert target.until("03-01 00:00").sent == ["02-26"]


@pytest.mark.parametrize("stopped", ["01-05 08:00", "01-05 08:58"])
@pytest.mark.parametrize(("missed", "sent"), [("send", ["01-05"]), ("skip", [])])
def test_what_came_due_during_the_move_needs_a_decision(world, load, stopped, missed, sent):
    world.save()
    content, target = exported(world.until(stopped)), World("01-05 09:30")
    with pytest.raises(HourhandError, match="--missed"):
        load(content, target)
    load(content, target, missed=missed)
    assert target.until("01-05 10:00").sent == sent


def test_a_store_that_has_staged_the_date_learns_that_it_was_sent(world, load):
    world.save()
    (target := World()).save(at="09:10")
    load(exported(world.until("01-04 09:05")), target.until("01-04 09:05"))
    assert target.until("01-05 10:00").sent == ["01-05"]


def test_a_finished_reminder_does_not_stop_the_move(world, load):
    world.save(every="once", start="2027-01-04")
    summary = load(exported(world.until("01-05 00:00")), World("01-05 00:00"))
    assert (summary.saved, summary.finished, summary.bad) == (True, 1, 0)


def test_an_erased_opt_out_is_carried_under_the_same_seed_and_refused_under_another(world, load):
    world.save()
    unsubscribe(world.engine, KEY, by=Actor.RECIPIENT)
    accounts.erase(world.engine, "a1")
    same, other = World(), World()
    other.engine = replace(other.engine, hash_key=lambda: b"another")
    load(exported(world), same)
    assert same.save().subscription.status == "unsubscribed"
    refused = load(exported(world), other)
    assert not refused.saved
    assert "seed" in refused.bad_rows[0].message
