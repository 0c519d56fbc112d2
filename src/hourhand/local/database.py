"""The SQLite file that one machine's store and queue share."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hourhand.errors import HourhandError

FORMAT_VERSION = 1
BUSY_SECONDS = 60

_RECORD = """id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, stamp INTEGER NOT NULL,
    body BLOB NOT NULL, expires_at INTEGER"""
_SCHEMA = [
    f"CREATE TABLE subscriptions ({_RECORD}, at INTEGER)",
    f"CREATE TABLE deliveries ({_RECORD}, lane TEXT, at INTEGER)",
    f"CREATE TABLE notes ({_RECORD})",
    "CREATE INDEX due ON subscriptions (at) WHERE at IS NOT NULL",
    "CREATE INDEX lanes ON deliveries (lane, at) WHERE lane IS NOT NULL",
    *(
        f"CREATE INDEX {table}_expiry ON {table} (expires_at) WHERE expires_at IS NOT NULL"
        for table in ("subscriptions", "deliveries", "notes")
    ),
    """CREATE TABLE jobs (id INTEGER PRIMARY KEY AUTOINCREMENT, report TEXT NOT NULL,
        ready_at INTEGER NOT NULL, holder INTEGER, size INTEGER NOT NULL, body BLOB NOT NULL)""",
    "CREATE INDEX ready ON jobs (report, ready_at)",
    "CREATE INDEX held ON jobs (report, holder) WHERE holder IS NOT NULL",
    f"PRAGMA user_version = {FORMAT_VERSION}",
]


class Database:
    """One connection, which threads take turns with. Other processes may share the file."""

    def __init__(self, path: Path | str) -> None:
        self._lock = threading.RLock()
        self.on_disk = path != ":memory:"
        try:
            if self.on_disk and not Path(path).exists():
                Path(path).touch(mode=0o600)
            self._connection = sqlite3.connect(
                path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._prepare(path)
        except (OSError, sqlite3.DatabaseError) as error:
            raise HourhandError(f"{path} cannot be opened as a Hourhand store: {error}.") from None

    def _prepare(self, path: Path | str) -> None:
        # FULL: a `sending` mark that a power cut rolled back would send its mail a second time.
        self.rows("PRAGMA synchronous = FULL")
        self.rows("PRAGMA secure_delete = ON")
        self.rows("PRAGMA cache_size = -32000")
        if self._version() == 0:
            with self.transaction():
                for statement in _SCHEMA if self._version() == 0 else ():
                    self.rows(statement)
        if (version := self._version()) != FORMAT_VERSION:
            raise HourhandError(
                f"{path} is in format {version}, and this Hourhand reads format {FORMAT_VERSION}. "
                "Upgrade Hourhand."
            )
        self._use_wal()

    def _use_wal(self) -> None:
        # The switch ignores the busy timeout, and two processes may open a new file at once.
        while True:
            try:
                self.rows("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                with self.transaction():
                    pass

    def _version(self) -> int:
        return int(self.rows("PRAGMA user_version")[0][0])

    def rows(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        with self._lock:
            return self._connection.execute(sql, values).fetchall()

    def change(self, sql: str, values: Sequence[object] = ()) -> int:
        """Returns how many rows changed."""
        with self._lock:
            return self._connection.execute(sql, values).rowcount

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock, self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield

    def rewrite(self) -> None:
        """Leave nothing but live rows on disk. Other writers wait meanwhile.

        `secure_delete` misses the stale copies that moving rows between pages leaves behind.
        """
        self.rows("VACUUM")
        deadline = time.monotonic() + BUSY_SECONDS
        # A checkpoint that meets another process's does not wait for it.
        while self.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            if time.monotonic() > deadline:
                raise HourhandError(
                    "Another program is reading the SQLite file, so its write-ahead log still "
                    "holds removed records. Close that program, and run this again."
                )
            time.sleep(0.05)

    def close(self) -> None:
        with self._lock:
            self._connection.close()
