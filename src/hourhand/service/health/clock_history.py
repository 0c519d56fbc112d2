"""Taking the times of a clock that was ahead out of subscriptions' history."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from hourhand.dispatch.failures import rewrite
from hourhand.dispatch.filing import file_changes
from hourhand.model import Subscription, changed
from hourhand.ports import Store
from hourhand.records.history import history_table, notes_since
from hourhand.records.leaps import SKEW
from hourhand.records.notes import PastRevision


def mend_history(
    store: Store,
    retention: timedelta,
    subscriptions: Sequence[Subscription],
    right_until: datetime,
    now: datetime,
) -> None:
    """End each revision that seems to reach into the future where the clock was last right.

    Nobody knows when the change that ended it was really made. So the time from there to the next
    true one is left as not recorded, and no backfill takes a date in it for missed.
    """

    def mended(note: PastRevision) -> PastRevision | None:
        old = note.revision
        since, until = old.since, old.until or old.since
        if max(since, until) <= now + SKEW:
            return None
        if since > now + SKEW:
            since = until = min(until, right_until)
        else:
            until = max(since, right_until)
        new = replace(old, since=since, until=until, owes_since=min(old.owes_since, since))
        return changed(note, revision=new, expires_at=now + retention)

    found = notes_since(store, file_changes(store, retention, subscriptions), right_until)
    rewrite(history_table(store), [note for notes in found.values() for note in notes], mended)
