"""Finding what is left of erased subscriptions, under a report's name and its former ones.

A remnant is filed under a hash of its key, which nothing can turn back, so a rename cannot move it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce

from hourhand.model import FIRMNESS, Note, NoteKey, Status, SubscriptionKey, changed
from hourhand.records.hashed import Hashed, subscription_text
from hourhand.records.notes import REMNANTS, Remnant, ReportNames
from hourhand.records.report_names import former_keys, report_names
from hourhand.records.writes import pick


def find_remnants(
    hashed: Hashed, keys: Iterable[SubscriptionKey]
) -> dict[SubscriptionKey, Remnant]:
    """A store that has erased nobody costs one small read."""
    store = hashed.store
    if store.notes.page(REMNANTS.name, None, 1) == ([], None):
        return {}
    return remnants_in(hashed.get, hashed, report_names(store), keys)


def remnants_in(
    read: Callable[[Sequence[NoteKey]], Mapping[NoteKey, Note]],
    hashed: Hashed,
    names: ReportNames,
    keys: Iterable[SubscriptionKey],
) -> dict[SubscriptionKey, Remnant]:
    places = {
        key: [
            REMNANTS.key(hashed.digest(subscription_text(each)))
            for each in (key, *former_keys(names, key))
        ]
        for key in keys
    }
    notes = read([place for each in places.values() for place in each])
    found = {key: [*filter(None, (pick(notes, at) for at in each))] for key, each in places.items()}
    return {key: reduce(joined, each) for key, each in found.items() if each}


def joined(first: Remnant, second: Remnant) -> Remnant:
    """All that either of them forbids."""
    firmer, other = sorted((first, second), key=lambda each: -FIRMNESS[each.status])
    undone_together = other.status is Status.ACTIVE or other.opt_out == firmer.opt_out
    return changed(
        firmer,
        key=first.key,
        revision=max(first.revision, second.revision),
        last_sent=max(filter(None, (first.last_sent, second.last_sent)), default=None),
        opt_out=firmer.opt_out if undone_together else "",
        old_links=max((firmer.old_links, other.old_links), key=len),
    )


def outlives(remnant: Remnant | None, revision: int) -> bool:
    """Whether it is from an erase after that revision. One made afresh has a higher one."""
    return remnant is not None and remnant.revision >= max(revision, 1)
