"""The tick: stage what is coming due, wake retries, and move the watermark."""

from collections.abc import Callable
from datetime import datetime
from functools import partial

from hourhand.dispatch.engine import Engine
from hourhand.dispatch.recompute import note_data_version
from hourhand.dispatch.stage import stage
from hourhand.dispatch.wake import wake
from hourhand.dispatch.writes import instant, pages, read_note, update, write
from hourhand.model import Note, NoteKey, Subscription
from hourhand.ports import Measure, Store

PAGE = 500

WATERMARK = NoteKey("meta", "watermark")


def tick(engine: Engine, deadline: datetime, fan_out: Callable[[int], None] | None = None) -> None:
    """`fan_out` has `scan_shard` run elsewhere, for a shard with more than a page of work."""
    store, now = engine.store, engine.clock.now()
    until = now + engine.settings.look_ahead
    try:
        firsts = store.each_shard(lambda shard: store.due(shard, until, None, PAGE))
        unfinished, oldest = set(range(len(firsts))), now
        # A random order, so that a run of ticks that meet their deadline starves no shard.
        for shard in engine.random.sample(sorted(unfinished), len(unfinished)):
            if engine.clock.now() >= deadline:
                break
            page = firsts[shard]
            oldest = min([oldest, *(each.next_due_at or now for each in page.items[:1])])
            if page.next is None:
                if _stage(engine, page.items, deadline):
                    unfinished.remove(shard)
            elif fan_out:
                fan_out(shard)
            else:
                scan_shard(engine, shard, deadline)
        engine.observer.measure(Measure.OLDEST_OVERDUE, (now - oldest).total_seconds())
        _move_watermark(engine, unfinished, now)
        wake(engine, deadline)
    finally:
        engine.observer.flush()


def scan_shard(engine: Engine, shard: int, deadline: datetime) -> None:
    """Stage one busy shard under a lease, so that overlapping ticks do not repeat the work."""
    store, key, now = engine.store, _shard_key(shard), engine.clock.now()
    before = read_note(store, key)
    if (instant(before, "lease_until") or now) > now:
        return
    value = before.value if before else {}
    lease = Note(key=key, value={**value, "lease_until": deadline.isoformat()})
    if write(store.notes, [(before, lease)])[0] is not lease:
        return
    try:
        due = partial(store.due, shard, now + engine.settings.look_ahead, limit=PAGE)
        for items in pages(due):
            if engine.clock.now() >= deadline or not _stage(engine, items, deadline):
                return
        value = {"scanned_at": now.isoformat()}
    finally:
        store.notes.swap([(lease, Note(key=key, value={**value, "lease_until": None}))])
        engine.observer.flush()


def watermark(store: Store) -> datetime | None:
    """Everything that was due by this instant has been staged."""
    return instant(read_note(store, WATERMARK), "at")


def known_reports(engine: Engine) -> list[str]:
    """Every report that a tick has known, so that a removed one's deliveries are still found."""
    return _with_reports(engine, read_note(engine.store, WATERMARK))


def _with_reports(engine: Engine, note: Note | None) -> list[str]:
    return sorted({*engine.reports, *(note.value["reports"] if note else ())})


def _stage(engine: Engine, items: list[Subscription], deadline: datetime) -> bool:
    finished = stage(engine, items, deadline)
    if items:
        note_data_version(engine)
    return finished


def _shard_key(shard: int) -> NoteKey:
    return NoteKey("shard", str(shard))


def _move_watermark(engine: Engine, unfinished: set[int], now: datetime) -> None:
    """Up to the oldest of the shards' latest finished scans."""
    keys = [_shard_key(shard) for shard in unfinished]
    notes = engine.store.notes.get(keys) if keys else {}
    scans = [instant(notes.get(key), "scanned_at") for key in keys]
    reached = [min(filter(None, [now, *scans]))] if all(scans) else []

    def moved(old: Note | None) -> Note:
        at = max(filter(None, [*reached, instant(old, "at")]), default=None)
        value = {"at": at and at.isoformat(), "reports": _with_reports(engine, old)}
        return Note(key=WATERMARK, value=value)

    if at := instant(update(engine.store.notes, WATERMARK, moved), "at"):
        age = max((engine.clock.now() - at).total_seconds(), 0)
        engine.observer.measure(Measure.WATERMARK_AGE, age)
