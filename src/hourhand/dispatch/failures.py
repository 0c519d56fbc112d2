"""Going on after one part of a chore has failed, without hiding the failure."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from hourhand.model import Record
from hourhand.ports import Table
from hourhand.records.writes import write_apart

log = logging.getLogger(__name__)


class Failures:
    """Raises the first failure that it kept when its `with` block ends, and logs the later ones."""

    def __init__(self) -> None:
        self._first: Exception | None = None

    def __enter__(self) -> "Failures":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if self._first and (error is None or isinstance(error, Exception)):
            self.keep(error)
            raise self._first

    @contextmanager
    def kept(self) -> Iterator[None]:
        """A failure ends this block only."""
        try:
            yield
        except Exception as error:
            self.keep(error)

    def keep(self, error: Exception | None) -> None:
        if self._first is None:
            self._first = error
        elif error:
            log.error("A further step failed.", exc_info=error, extra={"action": "error"})


def rewrite(
    table: Table[Any, Record], records: list[Record], change: Callable[[Record], Record | None]
) -> list[Record]:
    """Apply `change` to each, again where another writer gets in first. Returns those changed."""
    made: list[Record] = []
    with Failures() as failures:
        while records:
            changes = [(old, new) for old in records if (new := change(old))]
            writes = write_apart(table, changes)
            failures.keep(writes.error)
            made += writes.made
            records = [current for current in writes.lost.values() if current]
    return made
