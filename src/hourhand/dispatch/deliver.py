"""One delivery, from its job to its outcome: review, claim, render, mark, send, record."""

import logging
from dataclasses import dataclass
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from functools import partial

from hourhand.calendar import Schedule
from hourhand.dispatch import transitions
from hourhand.dispatch.driver import Steps, Write
from hourhand.dispatch.engine import Engine
from hourhand.dispatch.events import announce_failure, recorded
from hourhand.dispatch.holds import Gate
from hourhand.dispatch.pace import CapSpent, Pace
from hourhand.dispatch.replan import FURTHEST_MOVE
from hourhand.dispatch.review import review, too_late, twins
from hourhand.dispatch.revise import unsubscribe
from hourhand.dispatch.waiting import mark_waiting
from hourhand.errors import ComposeError, HourhandError
from hourhand.model import (
    Answer,
    Delivery,
    Lane,
    Message,
    Origin,
    Outcome,
    Policy,
    Reason,
    State,
    Subscription,
    changed,
)
from hourhand.ports import Channel, Composer, Measure

log = logging.getLogger(__name__)

EARLY = timedelta(seconds=2)
"""A job that comes no earlier than this is waited for. Queues delay by whole seconds."""
TWIN_WAIT = timedelta(minutes=3)
A_WHILE = timedelta(seconds=1)


@dataclass(frozen=True)
class Route:
    """What all of one report's deliveries share."""

    engine: Engine
    policy: Policy
    composer: Composer
    channel: Channel
    gate: Gate
    pace: Pace | None


class _NotSent(Exception):
    """The attempt ends before the send, and this row records why."""

    def __init__(self, row: Delivery) -> None:
        self.row = row


class _NotOurs(Exception):
    """The job is a duplicate, or someone else has changed the row and answers for it now."""


class Attempt:
    def __init__(
        self, route: Route, row: Delivery, subscription: Subscription | None, suppressed: bool
    ) -> None:
        self._route, self._engine, self._policy = route, route.engine, route.policy
        self._now = route.engine.clock.now
        self._subscription, self._suppressed = subscription, suppressed
        self._has_slot = False
        self._stored = row
        """The row as the store has it. Every write is conditional on this."""

    def run(self, deadline: datetime, jobs_left: int) -> Steps[Steps[None] | None]:
        """Goes as far as the provider's answer, and returns the steps that record it."""
        try:
            try:
                return (yield from self._deliver(deadline, jobs_left))
            except _NotSent as end:
                yield from self._write(end.row)
                self._recorded(end.row)
        except _NotOurs:
            self._engine.observer.measure(Measure.DUPLICATES, 1, self._policy.name)
        self._give_slot_back()
        return None

    def _deliver(self, deadline: datetime, jobs_left: int) -> Steps[Steps[None]]:
        engine, policy = self._engine, self._policy
        row, subscription = self._review(deadline)
        schedule = Schedule.load(subscription.schedule)
        began = yield from self._sleep_until(row.wake_at)

        # Where rendering is all that there is to do, the `sending` mark is also the claim.
        row = transitions.claimed(engine, row, policy, began)
        if policy.has_source or policy.keep_for or schedule.movable:
            yield from self._write(row)
        if schedule.movable:
            yield from self._yield_to_twins(row, schedule)

        message = yield from self._compose(row, subscription)
        if policy.keep_for:
            row = changed(row, artifact=True)
        if policy.shadow:
            raise self._settled(row, State.SKIPPED, Reason.SHADOW)

        slot, lease = self._slot(row, deadline, jobs_left), engine.settings.lease
        if self._stored.lease_until and self._stored.lease_until - slot < lease / 4:
            row = changed(row, lease_until=slot + lease)
            yield from self._write(row)
        now = yield from self._sleep_until(slot)
        if now - began > A_WHILE and (
            why := too_late(subscription, row, policy, engine.settings, now)
        ):
            raise self._settled(row, State.SKIPPED, why)
        probe = self._route.gate.admit(now)
        if isinstance(probe, Reason):
            raise _NotSent(transitions.put_off(row, now, probe))

        row = transitions.sending(engine, row, now)
        yield from self._write(row)
        outcome, now = yield lambda: (self._route.channel.send(message), self._now())
        return self._record(row, outcome, probe, now)

    def _review(self, deadline: datetime) -> tuple[Delivery, Subscription]:
        """The row under the present schedule, if it is ours to send and its time has come."""
        engine, policy, subscription = self._engine, self._policy, self._subscription
        row, now = self._stored, self._now()
        if transitions.lease_ran_out(row, now):
            raise _NotSent(transitions.abandoned(engine, row, policy, now))
        if row.state is not State.PENDING:
            announce_failure(engine, row)  # Its worker may have died before doing so.
            raise _NotOurs
        if subscription is None:
            engine.store.deliveries.remove([row])  # A stale tick staged it after an erase.
            raise _NotOurs
        try:
            row = review(engine, subscription, row, policy, now)
        except HourhandError as error:
            raise self._report_error(row, str(error)) from None
        if not row.open:
            raise _NotSent(row)
        if row.wake_at > now + EARLY:
            if row is self._stored and row.lane is Lane.WAITING:
                raise _NotOurs
            raise _NotSent(transitions.waiting(row, row.wake_at, row.reason, row.detail))
        if self._suppressed:
            raise self._settled(row, State.SKIPPED, Reason.SUPPRESSED)
        if policy.allowlist is not None and not _listed(subscription.to, policy.allowlist):
            raise self._settled(row, State.SKIPPED, Reason.NOT_ALLOWLISTED)
        if (hold := self._route.gate.closed(now)) or now >= deadline:
            raise _NotSent(
                transitions.waiting(row, max(now, row.wake_at), hold or Reason.THROTTLED)
            )
        return row, subscription

    def _yield_to_twins(self, row: Delivery, schedule: Schedule) -> Steps[None]:
        """Business days can put one occurrence under two dates. Only one of them may be sent.

        Each claims before it looks for the other, so at least one of two rivals sees the other.
        """
        since = row.key.local_date - FURTHEST_MOVE
        ledger = yield partial(self._engine.store.ledger, row.key.subscription, since)
        rivals = twins(schedule, row, ledger)
        stale = row.origin is Origin.SCHEDULE and not schedule.on_date(row.key.local_date)
        if any(not rival.open or (stale and rival.state is State.PENDING) for rival in rivals):
            raise self._settled(row, State.CANCELLED, Reason.RESCHEDULED)
        if claims := [rival.key for rival in rivals if rival.state is not State.PENDING]:
            # One of them must wait out a whole tick, or they would be woken together again.
            first = not stale and all(
                row.key < key or not schedule.on_date(key.local_date) for key in claims
            )
            wait = transitions.FIRST_RETRY if first else TWIN_WAIT
            raise _NotSent(transitions.put_off(row, self._now() + wait, Reason.RESCHEDULED))

    def _compose(self, row: Delivery, subscription: Subscription) -> Steps[Message]:
        """Fetch, render and keep a copy. A crash here is safe to retry."""
        policy, compose = self._policy, partial(self._route.composer.compose, subscription, row)
        try:
            message: Message | None = (yield compose) if policy.has_source else compose()
            if message and policy.keep_for:
                expires_at = self._now() + policy.keep_for
                yield partial(self._engine.artifacts.put, row.key, message.body, expires_at)
        except Exception as error:
            # Only a ComposeError's text is known to hold nothing personal.
            detail = str(error) if isinstance(error, ComposeError) else type(error).__name__
            raise self._report_error(row, detail) from None
        if message is None:
            raise self._settled(row, State.SKIPPED, Reason.NOTHING_TO_SAY)
        return message

    def _slot(self, row: Delivery, deadline: datetime, jobs_left: int) -> datetime:
        """When the send rate lets this one go."""
        now, pace = self._now(), self._route.pace
        slot = pace.take(now, jobs_left) if pace else now
        if isinstance(slot, CapSpent):
            self._route.gate.hold(Reason.DAILY_CAP, slot.until)
            raise _NotSent(transitions.put_off(row, now, Reason.DAILY_CAP))
        self._has_slot = True
        if slot > max(deadline, now):
            raise _NotSent(transitions.put_off(row, slot, Reason.THROTTLED))
        return slot

    def _give_slot_back(self) -> None:
        if self._has_slot and self._route.pace:
            self._route.pace.give_back()

    def _record(self, row: Delivery, outcome: Outcome, probe: bool, now: datetime) -> Steps[None]:
        if outcome.answer not in (Answer.ACCEPTED, Answer.UNKNOWN):
            self._give_slot_back()
        try:
            self._route.gate.heard(row.key, outcome, probe, now)
            if outcome.gone:
                unsubscribe(self._engine, row.key.subscription, by="receiver")
        except Exception:
            # Both happen again with the next send. The answer must be stored whatever they do.
            log.exception("An answer could not be acted on.", extra={"action": "error"})
        # Under the claim's token, an answer also replaces the `unknown` of an expired lease.
        while row.state is State.SENDING or (
            row.state is State.UNKNOWN and outcome.answer is not Answer.UNKNOWN
        ):
            new = transitions.answered(self._engine, row, self._policy, outcome, now)
            current = yield Write(row, new)
            if current is new:
                self._recorded(new)
            if current is new or current is None or current.token != row.token:
                return
            row = current

    def _recorded(self, row: Delivery) -> None:
        if row.lane is Lane.WAITING:
            mark_waiting(self._engine.store, row.key.report, self._now())
        recorded(self._engine, row)

    def _sleep_until(self, instant: datetime) -> Steps[datetime]:
        while (now := self._now()) < instant:
            yield partial(self._engine.clock.sleep, (instant - now).total_seconds())
        return now

    def _write(self, row: Delivery) -> Steps[None]:
        current = yield Write(self._stored, row)
        if current is None and self._policy.keep_for:
            # The account was erased meanwhile, and the copy may have been written since.
            yield partial(self._engine.artifacts.erase, row.key.account)
        if current is not row:
            raise _NotOurs
        self._stored = row

    def _settled(self, row: Delivery, state: State, reason: Reason) -> _NotSent:
        return _NotSent(transitions.settled(self._engine, row, state, reason, self._now()))

    def _report_error(self, row: Delivery, detail: str) -> _NotSent:
        return _NotSent(
            transitions.retried(self._engine, row, Reason.REPORT_ERROR, detail, self._now())
        )


def _listed(address: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(address.lower(), pattern) for pattern in patterns)
