"""What every table of every store promises."""

from datetime import timedelta
from functools import partial

import pytest
from msgspec.structs import replace

from hourhand.errors import HourhandError
from hourhand.model import changed
from tests.contract.records import NOW, delivery, insert, note, subscription, walk
from tests.support.stores import new_store

LATER = NOW + timedelta(days=1, microseconds=1)
AWKWARD = ["007", "7", "A", "a", "a ", "a/b", "a#b", 'a","b', "a\\", "%41", "é", "e\u0301", "😀"]


@pytest.fixture(params=["sqlite", "moto"])
def store(request, tmp_path):
    return new_store(request.param, tmp_path)


@pytest.fixture(params=["subscriptions", "deliveries", "notes"])
def kind(request):
    return request.param


@pytest.fixture
def table(store, kind):
    return getattr(store, kind)


@pytest.fixture
def make(kind):
    return {"subscriptions": subscription, "deliveries": delivery, "notes": note}[kind]


def test_a_record_comes_back_as_it_was_written(table, make):
    [record] = insert(table, [make(expires_at=LATER)])
    assert table.get([record.key, make("absent").key, record.key]) == {record.key: record}


def test_calls_with_nothing_to_do_do_nothing(table):
    assert (table.get([]), table.swap([]), table.remove([])) == ({}, [], [])


def test_a_write_needs_the_stamp_that_is_stored(table, make):
    [first] = insert(table, [make()])
    second = changed(first, expires_at=LATER)
    assert table.swap([(None, make())]) == [False]
    assert table.swap([(first, second)]) == [True]
    assert table.swap([(first, changed(first))]) == [False]
    assert table.get([first.key]) == {first.key: second}


def test_a_removal_needs_the_stamp_and_a_late_write_revives_nothing(table, make):
    [record] = insert(table, [make()])
    assert table.remove([changed(record)]) == [False]
    assert table.remove([record]) == [True]
    assert table.remove([record]) == [False]
    assert table.swap([(record, changed(record))]) == [False]
    assert table.get([record.key]) == {}


def test_one_lost_change_does_not_hold_back_the_others(table, make):
    insert(table, [make("b")])
    assert table.swap([(None, make(name)) for name in "abc"]) == [True, False, True]


def test_keys_that_look_alike_stay_apart(table, make):
    records = [make(text, "x") for text in AWKWARD] + [make("x", text) for text in AWKWARD]
    records += [make("p/q", "r"), make("p", "q/r"), make("p#q", "r"), make("p", "q#r")]
    insert(table, records)
    assert table.get([record.key for record in records]) == {r.key: r for r in records}


def test_a_key_that_could_never_be_saved_is_absent(table, make):
    assert table.get([make("").key, make("x" * 5000).key, make("a", "x" * 5000).key]) == {}
    assert table.page("x" * 5000, None, 10).items == []


def test_pages_give_each_record_once(table, make):
    mine = insert(table, [make("a", f"r{n}") for n in range(7)])
    others = insert(table, [make("ab"), make("A")])
    by_key = partial(sorted, key=lambda record: record.key)
    assert by_key(walk(partial(table.page, "a"), limit=3)) == mine
    everything = [r for r in walk(partial(table.page, None), limit=2) if r.key[0] != "store"]
    assert by_key(everything) == by_key(mine + others)


def test_a_page_goes_on_after_its_last_record_is_removed(table, make):
    records = insert(table, [make("a", f"r{n}") for n in range(4)])
    first = table.page("a", None, 2)
    table.remove(first.items)
    rest = table.page("a", first.next, 10)
    assert {record.key for record in first.items + rest.items} == {r.key for r in records}


@pytest.mark.parametrize("kind", ["deliveries"])
@pytest.mark.parametrize("after", ["nonsense", "é", "e30=", "W10=", "eyJwayI6e319"])
def test_a_bad_page_token_is_a_clear_error(table, after):
    with pytest.raises(HourhandError):
        table.page("a", after, 10)


@pytest.mark.parametrize("kind", ["deliveries"])
def test_a_read_can_name_more_keys_than_one_request_holds(table, make):
    records = insert(table, [make(str(n)) for n in range(0, 250, 10)])
    assert table.get([make(str(n)).key for n in range(250)]) == {r.key: r for r in records}


def test_only_the_stamp_of_the_old_record_counts_and_all_of_the_new_one_is_written(store):
    [stored] = insert(store.subscriptions, [subscription(name="Ada", next_due_at=NOW)])
    old = replace(stored, name="", next_due_at=LATER)
    new = changed(old)
    assert store.subscriptions.swap([(old, new)]) == [True]
    assert store.subscriptions.get([new.key]) == {new.key: new}
