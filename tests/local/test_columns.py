"""Format 2 on SQLite: columns that people can query, and that releases can add to."""

import re
import shutil
import sqlite3
import subprocess
from datetime import timedelta
from functools import partial
from typing import get_args

import msgspec
import pytest

from hourhand.errors import HourhandError
from hourhand.local import schema
from hourhand.local.store import SqliteStore
from hourhand.model import Reason, State, changed
from hourhand.records.notes import HALTS, Halt
from hourhand.records.writes import read_apart
from tests.contract.records import NOW, delivery, insert, subscription, walk
from tests.formats.sqlite_files import sql
from tests.support import format1
from tests.support.cli import Cli
from tests.support.emulators import ROOT


@pytest.fixture
def path(tmp_path):
    return tmp_path / "db"


@pytest.fixture
def store(path):
    return SqliteStore(path)


def read(table, record):
    return table.get([record.key])[record.key]


def test_fields_are_columns_that_sql_can_read_and_filter(store, path):
    insert(
        store.deliveries, [delivery("007"), delivery(state=State.FAILED, reason=Reason.REJECTED)]
    )
    insert(store.subscriptions, [subscription(params={"plan": "pro"}, paused_by_team=True)])
    insert(store.notes, [Halt(key=HALTS.key("daily"), why="Wrong figures")])

    pending = "SELECT account, local_date, reason, due_at FROM deliveries WHERE state = 'pending'"
    assert sql(path, pending) == [("007", "2027-03-01", None, "2027-03-01T07:00:00Z")]
    held = """SELECT "to", json_extract(params, '$.plan') FROM subscriptions WHERE paused_by_team"""
    assert sql(path, held) == [("a@example.com", "pro")]
    halts = "SELECT kind, name, json_extract(fields, '$.why') FROM notes"
    assert sql(path, halts) == [("halt", "daily", "Wrong figures")]
    with pytest.raises(sqlite3.IntegrityError, match="part of the key"):
        sql(path, "UPDATE subscriptions SET report = 'other'")


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="The example uses the sqlite3 command.")
def test_the_query_in_the_manual_works(tmp_path):
    Cli(format1.sqlite_project(tmp_path)).ok("migrate", "--local")
    [example] = re.findall(r"```sh\n(sqlite3.*?)```", (ROOT / "docs/storage.md").read_text(), re.S)
    script = example.replace("ada@", "bounced@")
    printed = subprocess.check_output(["sh", "-c", script], cwd=tmp_path, text=True)
    assert re.search(r"2026-12-14 +sent +bounced +2026-12-14T09:00:00Z", printed)


@pytest.mark.parametrize("shape", schema.SHAPES, ids=lambda shape: shape.name)
def test_no_field_takes_the_name_of_another_column(shape):
    names = ["row_id", "key", *(each.name for each in shape.columns)]
    assert len(names) == len(set(names))


@pytest.mark.parametrize("shape", schema.SHAPES, ids=lambda shape: shape.name)
def test_a_field_that_can_be_none_has_no_other_default_for_null_to_be_read_as(shape):
    fields = msgspec.structs.fields(shape.record)
    optional = [each for each in fields if type(None) in get_args(each.type)]
    assert {each.default for each in optional} == {None}


@pytest.mark.parametrize("text", ["007", "1e3", "null", '","to":"x', "%s'\\", "a\0b\n", "日本 🚚"])
def test_text_stays_text(store, text):
    [old] = insert(store.subscriptions, [subscription(name=text, params={text: text})])
    assert read(store.subscriptions, old) == old
    store.subscriptions.swap([(old, new := changed(old, name="", problem=text))])
    assert read(store.subscriptions, old) == new


def test_a_change_to_an_equal_value_of_another_type_is_written(store):
    [old] = insert(store.subscriptions, [subscription(params={"n": 1})])
    store.subscriptions.swap([(old, changed(old, params={"n": True}))])
    assert read(store.subscriptions, old).params["n"] is True


def test_one_swap_can_change_other_fields_in_each_record(store):
    olds = insert(store.deliveries, [delivery(f"a{n}", detail="x" * (n % 2)) for n in range(600)])
    edits = [{"detail": ""}, {"alone": True}, {"lease_until": NOW + timedelta(microseconds=1)}]
    news = [changed(old, **edits[n % 3]) for n, old in enumerate(olds)]
    assert all(store.deliveries.swap(list(zip(olds, news, strict=True))))
    assert store.deliveries.get([each.key for each in olds]) == {each.key: each for each in news}


@pytest.mark.parametrize(
    "assignment",
    ["attempts = 'many'", "alone = 2", "zone = NULL", "detail = x'ff'", "other_fields = '[]'"],
)
def test_a_bad_value_in_any_kind_of_column_spoils_only_its_own_record(store, path, assignment):
    bad, good = insert(store.deliveries, [delivery("bad"), delivery("good")])
    sql(path, f"UPDATE deliveries SET {assignment} WHERE account = 'bad'")
    found = read_apart(store.deliveries, [bad.key, good.key])
    assert (found.found, found.unreadable) == ({good.key: good}, {bad.key})
    assert store.deliveries.page(None, None, 10).items == [good]


def test_a_file_gains_a_later_field_and_an_earlier_release_keeps_it(path, monkeypatch):
    fields = schema.Shape.field_columns.fget

    def earlier_release():
        with monkeypatch.context() as patch:
            fewer = property(lambda shape: tuple(c for c in fields(shape) if c.name != "tenant"))
            patch.setattr(schema.Shape, "field_columns", fewer)
            return SqliteStore(path)

    earlier = earlier_release()
    [old] = insert(earlier.subscriptions, [subscription()])
    assert sql(path, "SELECT 1 FROM pragma_table_info('subscriptions') WHERE name = 'tenant'") == []

    later = SqliteStore(path)
    assert sql(path, "SELECT tenant FROM subscriptions") == [("",)]
    later.subscriptions.swap([(old, new := changed(old, tenant="acme"))])
    earlier.subscriptions.swap([(new, changed(new, name="Ada"))])
    assert sql(path, "SELECT tenant, name FROM subscriptions") == [("acme", "Ada")]
    assert later.format == 2


def test_unknown_columns_and_fields_survive_a_rewrite_and_a_copy(store, path):
    [old] = insert(store.subscriptions, [subscription(unknown={"loose": [1]})])
    for column in ("colour TEXT", "loud BOOLEAN", "tags JSON TEXT", "mine REAL"):
        sql(path, f"ALTER TABLE subscriptions ADD COLUMN {column}")
    sql(path, """UPDATE subscriptions SET colour = '[]', loud = 1, tags = '["a"]', mine = 0.5""")

    assert store.subscriptions.swap([(old, changed(old, name="Ada"))]) == [True]

    found = read(SqliteStore(path).subscriptions, old)
    assert found.unknown == {"loose": [1], "colour": "[]", "loud": True, "tags": ["a"]}
    assert store.subscriptions.swap([(found, changed(found, unknown={}))]) == [True]
    insert(store.subscriptions, [changed(found, key=found.key._replace(label="copy"))])
    kept = sql(path, "SELECT colour, loud, tags, other_fields, mine FROM subscriptions")
    assert kept == [("[]", 1, '["a"]', '{"loose":[1]}', mine) for mine in (0.5, None)]


def test_a_field_that_was_kept_without_a_column_moves_into_the_one_it_gains(store, path):
    [row] = insert(store.subscriptions, [subscription()])
    sql(path, """UPDATE subscriptions SET other_fields = '{"tenant":"acme"}'""")
    old = read(store.subscriptions, row)
    store.subscriptions.swap([(old, changed(old, name="Ada"))])
    assert sql(path, "SELECT tenant, other_fields FROM subscriptions") == [("acme", None)]


@pytest.mark.parametrize("format", [1, 2])
def test_an_address_is_found_in_any_letter_case_and_follows_an_edit(path, format, monkeypatch):
    monkeypatch.setattr("hourhand.local.store.SEARCHED_AT_ONCE", 20)
    if format == 1:
        shutil.copy(format1.FOLDER / "hourhand.db", path)
    store = SqliteStore(path)
    spellings = ["Élodie@Ärzte.example", "élodie@ärzte.example", "ÉLODIE@ÄRZTE.EXAMPLE"] * 2
    moved, *same = insert(
        store.subscriptions, [subscription(f"a{n}", to=to) for n, to in enumerate(spellings)]
    )
    store.subscriptions.swap([(moved, moved := changed(moved, to="elodie@ärzte.example"))])

    assert walk(partial(store.by_address, "éLODIE@ärzte.example"), 2) == same
    assert walk(partial(store.by_address, "Elodie@Ärzte.example"), 2) == [moved]
    with pytest.raises(HourhandError):
        store.by_address("a@example.com", "nonsense", 1)


def test_no_query_reads_a_whole_table(store):
    [row] = insert(store.deliveries, [delivery()])
    asked = []
    store.database._connection.set_trace_callback(asked.append)
    store.by_address("a@example.com", None, 10)
    store.due(0, NOW, None, 10)
    store.lane(row.lane, "daily", 0, NOW, None, 10)
    store.ledger(row.key.subscription, NOW.date())
    store.deliveries.swap([(row, changed(row))])
    store.purge(NOW)
    store.database._connection.set_trace_callback(None)

    queries = [each for each in asked if each.startswith(("SELECT", "UPDATE", "DELETE"))]
    plans = [
        step[3] for each in queries for step in store.database.rows(f"EXPLAIN QUERY PLAN {each}")
    ]
    assert [each for each in plans if re.match("SCAN (TABLE )?(subs|deliv|notes)", each)] == []
    for index in ("subscriptions_by_address", "subscriptions_by_due", "deliveries_by_lane"):
        assert any(index in each for each in plans)


def test_a_sqlite_that_is_too_old_is_refused_by_name(path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(HourhandError, match=r"needs 3\.33 or later"):
        SqliteStore(path)


def test_a_write_that_keeps_its_stamp_does_not_hide_the_loss_of_another(store):
    [same], stale = insert(store.deliveries, [delivery()]), delivery("absent")
    assert store.deliveries.swap([(same, same), (stale, changed(stale))]) == [True, False]
