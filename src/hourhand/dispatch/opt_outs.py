"""Bringing subscriptions into line with the opt-out of their address."""

from collections.abc import Collection
from datetime import datetime
from functools import partial

from msgspec.structs import replace

from hourhand.dispatch.engine import Engine
from hourhand.dispatch.revise import existing, revise
from hourhand.model import Actor, Status, Subscription, SubscriptionKey
from hourhand.records.opt_outs import Scope, is_filed, scope_for
from hourhand.records.people import in_own_pause


def covered(subscription: Subscription, scope: Scope) -> Subscription:
    """One that has an opt-out already keeps that, so undoing this one does not bring it back."""
    if subscription.status is Status.UNSUBSCRIBED:
        return subscription
    return replace(
        subscription,
        status=Status.UNSUBSCRIBED,
        opt_out=scope.key.name,
        was_paused=in_own_pause(subscription),
    )


def uncovered(subscription: Subscription, scope: Scope) -> Subscription:
    """As it would be without that opt-out."""
    if subscription.opt_out != scope.key.name:
        return subscription
    paused = subscription.was_paused or subscription.paused_by_team
    status = Status.PAUSED if paused else Status.ACTIVE
    return replace(subscription, status=status, opt_out="", was_paused=False)


def follow(engine: Engine, scope: Scope, keys: Collection[SubscriptionKey], *, by: Actor) -> None:
    """Unsubscribe those in the scope if its opt-out is filed, and bring them back if it is not.

    The note is read again afterwards, so an unsubscribe that races its undoing ends as the note
    does. A subscription that cannot be changed is passed over: workers obey the note itself.
    """

    def edit(key: SubscriptionKey, old: Subscription | None, now: datetime) -> Subscription:
        old = existing(key, old)
        if scope_for(engine.hashed, old) != scope:
            return old
        return covered(old, scope) if filed else uncovered(old, scope)

    followed = None
    while keys and (filed := is_filed(engine.hashed, scope)) is not followed:
        revise(engine, {key: partial(edit, key) for key in keys}, by=by)
        followed = filed
