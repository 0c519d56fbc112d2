"""The code of release 0.1.0 itself, on a SQLite file that today's code has written or migrated."""

import json
import math
import os
import subprocess
import sys

import pytest

from hourhand.local import migration
from hourhand.model import SubscriptionKey
from hourhand.service import subscriptions
from tests.formats.sqlite_files import contents, sql
from tests.formats.test_whole import Opened
from tests.support import format1
from tests.support.emulators import ROOT

KEY = SubscriptionKey("active", "daily")

RELEASE = """
import json, sys
from datetime import UTC, datetime
from hourhand.local.queue import SqliteQueue
from hourhand.local.store import SqliteStore
from hourhand.model import FORMAT_VERSION, changed

assert FORMAT_VERSION == 1
store, end = SqliteStore(sys.argv[1]), datetime(2100, 1, 1, tzinfo=UTC)
queue = SqliteQueue(store.database)
def records(table):
    return getattr(store, table).page(None, None, 10_000).items
first = records("subscriptions")[0]
for line in sys.stdin:
    try:
        print(json.dumps({"gave": eval(line)}, default=str), flush=True)
    except Exception as error:
        print(json.dumps({"failed": str(error)}), flush=True)
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    archive = subprocess.run(["git", "archive", "a1e4970", "src"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("This needs the repository's history.")
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder / "src"


@pytest.fixture
def opened(tmp_path):
    return Opened("sqlite", tmp_path)


@pytest.fixture
def path(opened, tmp_path):
    return tmp_path / ".hourhand/hourhand.db"


@pytest.fixture
def release(source, path):
    """Evaluates an expression in a process of the release, which keeps the file open."""
    command, environment = [sys.executable, "-c", RELEASE, path], {"PYTHONPATH": str(source)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | environment, **pipes) as process:

        def ask(expression):
            print(expression, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        assert ask("first.key") == {"gave": list(KEY)}
        yield ask


def test_it_reads_all_that_is_written_before_a_migration(opened, path, release):
    opened.save("newcomer", tenant="acme")
    opened.follow(format1.token("twice"), "POST", b"do=unsubscribe")
    subscriptions.pause(opened.engine, KEY)
    assert opened.run()

    for table in format1.TABLES:
        stamps = [stamp for (stamp,) in sql(path, f"SELECT stamp FROM {table} ORDER BY key")]
        assert release(f"[each.stamp for each in records({table!r})]") == {"gave": stamps}
    assert release("records('subscriptions')[0].held") == {"gave": True}


def test_what_it_writes_during_a_migration_is_not_lost(opened, release, monkeypatch):
    monkeypatch.setattr(migration, "PAGE", 100)
    opened.store.migrate(0)

    swap = "store.subscriptions.swap([(first, changed(first, name='Late'))])"
    assert release(swap) == {"gave": [True]}
    assert release("store.scrub()") == {"gave": None}
    before = contents(opened.store)
    opened.store.migrate(math.inf)

    assert contents(opened.store) == before
    assert subscriptions.get(opened.engine, KEY).name == "Late"


def test_after_a_migration_it_can_neither_read_nor_write_nor_take_a_job(opened, release):
    opened.store.migrate(math.inf)
    before = contents(opened.store)

    for attempt in (
        "store.subscriptions.get([first.key])",
        "store.due(0, end, None, 10)",
        "store.subscriptions.swap([(first, changed(first))])",
        "store.subscriptions.swap([(None, changed(first, key=first.key._replace(label='x')))])",
        "store.purge(end)",
    ):
        assert "column" in release(attempt)["failed"]
    assert "restart_with_the_newer_hourhand" in release("queue.take('daily', end)")["failed"]
    assert "is in format 2" in release("SqliteStore(sys.argv[1])")["failed"]
    assert contents(opened.store) == before
