"""Filing and undoing an address's opt-out, and applying it to what is saved and listed."""

from collections.abc import Iterable, Sequence
from functools import partial

from msgspec.structs import replace

from hourhand.dispatch.engine import Engine
from hourhand.dispatch.opt_outs import covered, follow, uncovered
from hourhand.model import Actor, Status, Subscription, SubscriptionKey
from hourhand.ports import Store
from hourhand.records.hashed import Hashed
from hourhand.records.history import account_notes
from hourhand.records.notes import OptOut
from hourhand.records.opt_outs import Scope, file_opt_out, opted_out_reports, scope_for
from hourhand.records.writes import drop_note, pages, pick

PAGE = 1000


class OptOuts:
    """The opt-outs that one operation meets. Each is read once, and none in a report without any.

    One that cannot be read counts as absent here. Workers send nothing past it.
    """

    def __init__(self, hashed: Hashed) -> None:
        self._hashed = hashed
        self.reports = opted_out_reports(hashed.store)
        self._known: dict[Scope, OptOut | None] = {}

    def read(self, scopes: Iterable[Scope]) -> None:
        """Read these in one batch. Any other is read by itself when it is asked for."""
        keys = {scope: scope.key for scope in scopes if scope not in self._known}
        notes = self._hashed.get_apart(list(keys.values())).found if keys else {}
        self._known |= {scope: pick(notes, key) for scope, key in keys.items()}

    def read_for(self, subscriptions: Iterable[Subscription]) -> None:
        self.read(scope for each in subscriptions if (scope := self._scope(each)))

    def on(self, subscription: Subscription) -> OptOut | None:
        """The opt-out of its address, report and tenant."""
        scope = self._scope(subscription)
        if scope is None:
            return None
        self.read([scope])
        return self._known[scope]

    def applied(self, subscription: Subscription) -> Subscription:
        if self.on(subscription) is None:
            return subscription
        return covered(subscription, scope_for(self._hashed, subscription))

    def applied_afresh(self, subscription: Subscription) -> Subscription:
        """For one that was deleted, and so had no address for an undoing to find it by."""
        if subscription.opt_out and self.on(subscription) is None:
            return uncovered(subscription, scope_for(self._hashed, subscription))
        return self.applied(subscription)

    def _scope(self, subscription: Subscription) -> Scope | None:
        if subscription.key.report not in self.reports or not subscription.to:
            return None
        return scope_for(self._hashed, subscription)


def as_listed(hashed: Hashed, subscriptions: Sequence[Subscription]) -> list[Subscription]:
    """For showing, never for storing: unsubscribed wherever an opt-out has yet to reach one."""
    doubtful = [each for each in subscriptions if each.status is not Status.UNSUBSCRIBED]
    if not doubtful:
        return list(subscriptions)
    opt_outs = OptOuts(hashed)
    opt_outs.read_for(doubtful)
    stopped = {
        each.key: replace(new, cursor=None, next_due_at=None, problem="")
        for each in doubtful
        if (new := opt_outs.applied(each)) is not each
    }
    return [stopped.get(each.key, each) for each in subscriptions]


def opt_out(engine: Engine, scope: Scope, near: SubscriptionKey, *, by: Actor) -> None:
    """`near` is a subscription that has or had the address. The note alone stops the mail."""
    engine.hashed.tie()
    file_opt_out(engine.store, scope, engine.clock.now())
    follow(engine, scope, [near], by=by)
    follow(engine, scope, _others(engine.hashed, scope, near), by=by)


def undo(engine: Engine, scope: Scope, near: SubscriptionKey, *, by: Actor) -> None:
    """Leaves `near` to the caller, so that it shows as unsubscribed until all the rest is done."""
    if scope.report in opted_out_reports(engine.store):
        drop_note(engine.store, scope.key)
        follow(engine, scope, _others(engine.hashed, scope, near), by=by)


def at_address(store: Store, scope: Scope, address: str) -> set[SubscriptionKey]:
    """Those in the scope that the address index knows."""
    return {
        each.key
        for page in pages(partial(store.by_address, address, limit=PAGE))
        for each in page
        if (each.key.report, each.tenant) == (scope.report, scope.tenant)
    }


def _others(hashed: Hashed, scope: Scope, near: SubscriptionKey) -> set[SubscriptionKey]:
    """The account is read as well as the index, which can lag and knows no hashes."""
    store = hashed.store
    own = store.subscriptions.page(near.account, None, PAGE).items
    own += store.subscriptions.get([near]).values()
    keys = {each.key for each in own if each.to and scope_for(hashed, each) == scope}
    address = _matching(hashed, scope, (each.to for each in own))
    if address is None:
        past = account_notes(store, near.account).get(near, [])
        address = _matching(hashed, scope, (note.revision.terms.to for note in past))
    return (keys | at_address(store, scope, address) if address else keys) - {near}


def _matching(hashed: Hashed, scope: Scope, addresses: Iterable[str]) -> str | None:
    return next((each for each in addresses if hashed.of_address(each) == scope.digest), None)
