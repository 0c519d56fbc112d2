"""What belongs to the person at an address, and so does not pass on with their subscription."""

from msgspec.structs import replace

from hourhand.model import Status, Subscription
from hourhand.records.hashed import Hashed, address_text
from hourhand.records.people import NOBODY, Person, in_own_pause


def person_at(hashed: Hashed, subscription: Subscription) -> Person:
    return Person(hashed.of_address(subscription.to), subscription.tenant)


def old_links_of(hashed: Hashed, subscription: Subscription) -> str:
    """Its `old_links` once its address is gone.

    A format 1 link belongs to the address held at migration. The tick migrates and cannot hash,
    so that address is pinned only as it leaves. Until the migration, all mail has such links.
    """
    if subscription.old_links or hashed.store.format == 1:
        return subscription.old_links
    return person_at(hashed, subscription).text if subscription.to else NOBODY


def paused_for(hashed: Hashed, subscription: Subscription) -> str:
    """Its `paused_for` once its address is gone."""
    if not in_own_pause(subscription):
        return ""
    return hashed.of_address(subscription.to) if subscription.to else subscription.paused_for


def passed_to(hashed: Hashed, old: Subscription, address: str) -> Subscription:
    """`old` as this address finds it. Another person's time and pause go; no opt-out does."""
    if address_text(old.to) == address_text(address):
        return old
    new = replace(old, old_links=old_links_of(hashed, old), paused_for="")
    if old.paused_for and old.paused_for == hashed.of_address(address):
        return new
    status = Status.ACTIVE if old.status is Status.PAUSED and in_own_pause(old) else old.status
    return replace(new, status=status, chosen=(), has_paused=False, was_paused=False)
