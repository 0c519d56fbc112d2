"""Looking at a SQLite store from outside."""

import sqlite3
from contextlib import closing
from functools import partial

from hourhand.clock import END_OF_TIME
from hourhand.model import Lane
from tests.contract.records import walk
from tests.support.format1 import TABLES


def sql(path, statement, *values):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement, values).fetchall()


def contents(store):
    """Every record with its stamp, the indexes in their order, and the queue."""
    held = {table: walk(partial(getattr(store, table).page, None), 1000) for table in TABLES}
    reports = sorted({row.key.report for row in held["deliveries"]})
    return held | {
        "due": walk(partial(store.due, 0, END_OF_TIME), 20),
        "lanes": [
            walk(partial(store.lane, lane, report, 0, END_OF_TIME))
            for lane in Lane
            for report in reports
        ],
        "jobs": store.database.rows("SELECT * FROM jobs"),
    }
