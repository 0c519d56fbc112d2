"""A whole copy of a SQLite store, taken while other processes write to it."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from hourhand.errors import HourhandError

BUSY_SECONDS = 60
DRAFT_SUFFIX = ".partial"
KEPT_FOLDER = "kept"
"""Beside the store: the copies that Hourhand makes unasked, which `erase` must know of."""


def copy_store(source: Path, target: Path) -> None:
    """Write `source` as it was at one instant to `target`, which only its owner can read.

    `target` appears, or is replaced, only once all of it is on the disk. Writers do not wait.
    """
    try:
        descriptor, draft = tempfile.mkstemp(DRAFT_SUFFIX, f"{target.name}.", target.parent)
        os.close(descriptor)
        try:
            _write(source, draft)
            sync(Path(draft))
            Path(draft).replace(target)
            sync(target.parent)
        finally:
            Path(draft).unlink(missing_ok=True)
    except (OSError, sqlite3.Error) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise HourhandError(
            f"{source} could not be copied to {target}: {why}. Check that the folder exists, can "
            "be written to and has room."
        ) from None


def keep_copy(source: Path, name: str) -> Path:
    """Copy a store into the kept folder beside it, and return the copy's path."""
    folder = source.parent / KEPT_FOLDER
    folder.mkdir(mode=0o700, exist_ok=True)
    copy_store(source, folder / name)
    sync(source.parent)
    return folder / name


def sync(path: Path) -> None:
    """Make a file's contents, or a folder's names, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _write(source: Path, draft: str) -> None:
    # One read transaction, on a connection of its own, which sees the write-ahead log. Unlike a
    # copy of the pages, it leaves out what erased rows left in the file's free space.
    address = f"{source.absolute().as_uri()}?mode=rw"
    with closing(sqlite3.connect(address, timeout=BUSY_SECONDS, uri=True)) as connection:
        connection.execute("VACUUM INTO ?", [draft])
