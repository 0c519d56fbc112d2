"""An import: check the whole file, then save it. Running it again is always safe."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from typing import IO, Literal

from msgspec.structs import replace

from hourhand.dispatch.engine import Engine
from hourhand.errors import HourhandError
from hourhand.model import Actor, Status, Subscription, SubscriptionKey
from hourhand.records.writes import read_apart
from hourhand.service import subscriptions
from hourhand.service.subscriptions.changes import Saved
from hourhand.service.subscriptions.drafts import parse_tenant, too_far_ahead
from hourhand.transfer import sync, takeover
from hourhand.transfer.columns import Columns
from hourhand.transfer.entries import BadRowError, Entry, EntryReader
from hourhand.transfer.source import open_source
from hourhand.transfer.spool import BATCH, Spool
from hourhand.transfer.summary import Kept, Summary
from hourhand.transfer.tables import RawRow

Watcher = Callable[[str, int, int | None], None]
"""Told now and then the step, how many more rows it has done, and of how many."""


@dataclass(frozen=True, kw_only=True)
class Options:
    defaults: Mapping[str, object] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    encoding: str | None = None
    sheet: str | None = None
    dry_run: bool = False
    skip_bad: bool = False
    overwrite: bool = False
    sync: bool = False
    force: bool = False
    missed: Literal["send", "skip"] | None = None


def import_file(
    engine: Engine, file: IO[bytes], options: Options, watch: Watcher = lambda *_: None
) -> Summary:
    """Bad rows are in the summary. A fault of the whole file raises, before anything is saved."""
    if options.sync and options.skip_bad:
        raise HourhandError("--sync would pause the people in bad rows. Leave out --skip-bad.")
    with closing(Spool()) as spool:
        job = _Import(engine, options, spool, watch)
        try:
            job.read(file)
        except sqlite3.OperationalError as error:
            raise HourhandError(
                f"The checked rows cannot be kept in the temporary folder: {error}. "
                "Set TMPDIR to one with room for twice the file."
            ) from None
        return job.finish()


class _Import:
    def __init__(self, engine: Engine, options: Options, spool: Spool, watch: Watcher) -> None:
        self._engine, self._options, self._spool, self._watch = engine, options, spool, watch
        self._summary = Summary()
        self._reports: set[str] = set()
        self._refused: set[SubscriptionKey] = set()
        self._needs_rehearsal = False

    def read(self, file: IO[bytes]) -> None:
        options, summary = self._options, self._summary
        columns = Columns(options.columns, options.ignore)
        reader = EntryReader(columns, options.defaults, self._engine.reports)
        with open_source(file, columns, encoding=options.encoding, sheet=options.sheet) as source:
            for row in source.rows:
                self._read_row(reader, row)
                summary.rows += 1
                if not summary.rows % BATCH:
                    self._watch("Reading", BATCH, None)
        columns.check_all_were_found()
        summary.read_as, summary.address_is_account = source.read_as, reader.accounts_given is False
        summary.unused_columns, summary.renamed_columns = list(columns.unused), columns.renamed
        for key, lines, differing in self._spool.seal():
            if differing:
                error = HourhandError(
                    f"Lines {differing[0]} and {differing[1]} differ, and both are for account "
                    f"{key.account!r} and report {key.report!r}. Keep one, or give each a `label`.",
                    field="account",
                )
                for line in lines:
                    summary.refuse(line, error)
            elif lines:
                summary.repeated += len(lines) - 1

    def finish(self) -> Summary:
        engine, options, spool, summary = self._engine, self._options, self._spool, self._summary
        self._rehearse()
        if summary.bad and not options.skip_bad:
            return summary
        if summary.missed and not options.missed:
            raise HourhandError(
                f"{summary.missed:,} of these subscriptions have come due since the export, so "
                "nothing was saved. If the exporting side has sent nothing since, add --missed "
                "send. If it may have, export again, or add --missed skip."
            )
        if options.sync:
            tenant = parse_tenant(options.defaults.get("tenant"))
            summary.paused_by_sync = sync.find_missing(
                engine, spool, self._reports, tenant, force=options.force
            )
        if options.dry_run:
            return summary
        # Opt-outs go first, so that an interruption leaves nobody subscribed without theirs.
        for record in spool.standalone():
            takeover.take(engine, record)
        for entries in self._batches("Saving"):
            self._save([each for each in entries if each.draft.key not in self._refused])
        sync.pause_missing(engine, spool)
        summary.saved = True
        return summary

    def _read_row(self, reader: EntryReader, row: RawRow) -> None:
        line, names, cells = row
        if isinstance(cells, HourhandError):
            self._summary.refuse(line, cells)
            return
        try:
            entry = reader.read(line, names, cells)
        except BadRowError as error:
            self._summary.refuse(line, error)
            if error.key:
                self._spool.add_bad(line, error.key)
            return
        if isinstance(entry, Entry):
            self._spool.add(entry)
            self._reports.add(entry.draft.key.report)
            self._needs_rehearsal |= entry.progress is not None or _may_be_refused(
                entry, {}, self._engine.clock.now()
            )
            return
        try:
            if takeover.can_take(self._engine, entry):
                self._spool.add_standalone(entry)
                self._summary.suppressions += 1
        except HourhandError as error:
            self._summary.refuse(line, error)

    def _rehearse(self) -> None:
        """Find the rows that only the store's present state can refuse."""
        table, dry_run = self._engine.store.subscriptions, self._options.dry_run
        if not (dry_run or self._needs_rehearsal) and table.page(None, None, 1) == ([], None):
            return
        for entries in self._batches("Checking"):
            stored, unreadable = read_apart(table, [each.draft.key for each in entries])
            now = self._engine.clock.now()
            self._summary.missed += sum(
                bool(_missed(each, stored, now))
                for each in entries
                if each.draft.key not in unreadable
            )
            doubtful = [
                each
                for each in entries
                if dry_run or each.draft.key in unreadable or _may_be_refused(each, stored, now)
            ]
            for entry, result in self._results(doubtful, stored, dry_run=True):
                if isinstance(result, HourhandError) and not _is_finished(entry, result):
                    self._refused.add(entry.draft.key)
                    self._summary.refuse(entry.line, result)
                elif dry_run:
                    self._count(entry, result)

    def _save(self, entries: list[Entry]) -> None:
        exported = [each for each in entries if each.progress]
        table = self._engine.store.subscriptions
        stored = read_apart(table, [each.draft.key for each in exported]).found
        takeover.record_done(self._engine, exported)
        unmarked = []
        for entry, result in self._results(entries, stored, dry_run=False):
            self._count(entry, result)
            if entry.chosen and isinstance(result, Saved) and _adds_choice(entry, result):
                unmarked.append(entry)
        takeover.mark_chosen(self._engine, unmarked)

    def _results(
        self, entries: list[Entry], stored: Mapping[SubscriptionKey, Subscription], *, dry_run: bool
    ) -> Iterator[tuple[Entry, Saved | HourhandError]]:
        engine, options = self._engine, self._options
        now = engine.clock.now()
        by_start: dict[datetime | None, list[Entry]] = defaultdict(list)
        for each in entries:
            if each.progress and (old := stored.get(each.draft.key)):
                each = replace(
                    each, draft=takeover.without_known_last_sent(engine, each.draft, old)
                )
            by_start[_missed(each, stored, now) if options.missed == "send" else None].append(each)
        for start, group in by_start.items():
            results = subscriptions.save(
                takeover.just_before(engine, start) if start else engine,
                [each.draft for each in group],
                dry_run=dry_run,
                overwrite=options.overwrite,
                by=Actor.IMPORT,
            )
            yield from zip(group, results, strict=True)

    def _count(self, entry: Entry, result: Saved | HourhandError) -> None:
        summary = self._summary
        if isinstance(result, HourhandError):
            if _is_finished(entry, result):
                summary.finished += 1
            else:
                summary.refuse(entry.line, result)
            return
        if result.result == "created":
            summary.created += 1
        elif result.result == "updated" or _adds_choice(entry, result):
            summary.updated += 1
        else:
            summary.unchanged += 1
        if entry.draft.status is not Status.ACTIVE:
            summary.opted_out += 1
        elif result.subscription.status is not Status.ACTIVE:
            summary.still_stopped += 1
        if result.kept:
            summary.keep(Kept(entry.line, entry.draft.key.account, result.kept))

    def _batches(self, step: str) -> Iterator[list[Entry]]:
        for entries in self._spool.entries():
            yield entries
            self._watch(step, len(entries), self._summary.rows)


def _may_be_refused(
    entry: Entry, stored: Mapping[SubscriptionKey, Subscription], now: datetime
) -> bool:
    draft, old = entry.draft, stored.get(entry.draft.key)
    return (
        draft.schedule.every == "once"
        or too_far_ahead(draft.last_sent, now)
        or bool(old and old.chosen)
    )


def _missed(
    entry: Entry, stored: Mapping[SubscriptionKey, Subscription], now: datetime
) -> datetime | None:
    """Since when an exported subscription that is new here has been owed something."""
    owed_from = entry.progress.owed_from if entry.progress else None
    return owed_from if owed_from and owed_from <= now and entry.draft.key not in stored else None


def _is_finished(entry: Entry, error: HourhandError) -> bool:
    return bool(entry.progress) and entry.draft.schedule.every == "once" and error.field == "start"


def _adds_choice(entry: Entry, saved: Saved) -> bool:
    return not set(entry.chosen) <= set(saved.subscription.chosen)
