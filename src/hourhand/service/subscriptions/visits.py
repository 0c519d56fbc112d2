"""What the holder of a mail's link may see and do."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from hourhand.dispatch.engine import Engine
from hourhand.dispatch.revise import unsubscribe
from hourhand.errors import ConflictError, NotFoundError
from hourhand.model import Actor, Status, Subscription, SubscriptionKey
from hourhand.records.notes import Remnant
from hourhand.records.opt_outs import Scope, is_filed
from hourhand.records.people import NOBODY, Link, Person
from hourhand.records.remnants import find_remnants
from hourhand.records.report_names import present_key
from hourhand.service.renaming.vanished import may_still_get_it
from hourhand.service.subscriptions import changes, opt_outs
from hourhand.service.subscriptions.people import person_at

BY = Actor.RECIPIENT

Standing = Literal["own", "former", "ended", "void"]
"""
own: the subscription has the address that the link was sent to.
former: it has another, or is gone. The link can only opt its own address out, and undo that.
ended: a format 1 link whose subscription was gone before the migration, so that its address is
    not known. It can opt that one subscription out, in case it is made again.
void: there is nothing that the link could do.
"""


@dataclass(frozen=True)
class Visit:
    engine: Engine
    link: Link
    standing: Standing
    unsubscribed: bool = False
    subscription: Subscription | None = None
    """Only where it is the visitor's own."""
    scopes: tuple[Scope, ...] = ()
    """What an unsubscribe covers: two, if the subscription has had another tenant since the mail.
    With none, it covers the one subscription."""

    @property
    def key(self) -> SubscriptionKey:
        return self.link.key

    def again(self) -> "Visit":
        return visit(self.engine, self.link)

    @property
    def may_go_on(self) -> bool:
        """Its report has vanished, and its mail may now go out under a name that is not known."""
        address = self.subscription.to if self.subscription else ""
        return may_still_get_it(self.engine, self.key, address)

    def unsubscribe(self) -> None:
        """Raises NotFoundError rather than do nothing."""
        if self.standing == "void":
            raise NotFoundError("This link no longer belongs to a subscription.")
        for scope in self.scopes:
            opt_outs.opt_out(self.engine, scope, self.key, by=BY)
        if not self.scopes:
            address = self.subscription.to if self.subscription else ""
            try:
                unsubscribe(self.engine, self.key, by=BY, address=address)
            except ConflictError:
                self.again().unsubscribe()
        if present_key(self.engine.store, self.key) != self.key:
            self.again().unsubscribe()  # A rename has gone by meanwhile.

    def resubscribe(self) -> None:
        if self.standing == "former":
            earlier = self.scopes
        else:
            address = self._address()
            changes.resume(self.engine, self.key, resubscribe=True, by=BY, address=address)
            earlier = self.scopes[1:]
        for scope in earlier:
            opt_outs.undo(self.engine, scope, self.key, by=BY)

    def pause(self) -> None:
        changes.pause(self.engine, self.key, by=BY, address=self._address())

    def resume(self) -> None:
        changes.resume(self.engine, self.key, by=BY, address=self._address())

    def edit(self, fields: Mapping[str, object]) -> None:
        changes.edit(self.engine, self.key, fields, by=BY, address=self._address())

    def _address(self) -> str:
        if self.subscription is None:
            raise NotFoundError("This link can only unsubscribe its own address.")
        return self.subscription.to


def visit(engine: Engine, link: Link) -> Visit:
    key, hashed = link.key, engine.hashed
    stored = engine.store.subscriptions.get([key]).get(key)
    if stored is None and (moved := present_key(engine.store, key)) != key:
        return visit(engine, link._replace(key=moved))
    present = person_at(hashed, stored) if stored and not stored.deleted else None
    person = link.person
    if person is None:
        record = stored or find_remnants(hashed, [key]).get(key)
        if record and record.old_links == NOBODY:
            return Visit(engine, link, "void")
        person = Person.parse(record.old_links) if record and record.old_links else present
        if person is None:
            return Visit(engine, link, "ended", bool(record and _is_unsubscribed(record)))
    policy = engine.reports.get(key.report)
    transactional = policy is not None and policy.transactional
    if stored and present and present.digest == person.digest:
        tenants = () if transactional else dict.fromkeys([present.tenant, person.tenant])
        scopes = tuple(Scope(person.digest, key.report, tenant) for tenant in tenants)
        [shown] = opt_outs.as_listed(hashed, [stored])
        return Visit(engine, link, "own", _is_unsubscribed(shown), shown, scopes)
    if transactional:
        return Visit(engine, link, "void")
    scope = Scope(person.digest, key.report, person.tenant)
    return Visit(engine, link, "former", is_filed(hashed, scope), scopes=(scope,))


def _is_unsubscribed(record: Subscription | Remnant) -> bool:
    return record.status is Status.UNSUBSCRIBED
