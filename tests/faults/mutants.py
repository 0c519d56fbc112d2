"""The protocol with one of its safeguards removed, to show that the simulation notices."""

import asyncio
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from msgspec.structs import replace

from hourhand.aws import batches
from hourhand.dispatch import (
    blame,
    deliver,
    filing,
    gate,
    hosts,
    opt_outs,
    overdue,
    pace,
    quota,
    rate,
    reader,
    reconcile,
    replan,
    review,
    revise,
    room,
    stage,
    tick,
    transitions,
    turns,
)
from hourhand.dispatch.entry import Entry
from hourhand.dispatch.shift import NO_DEADLINE
from hourhand.model import Answer, Lane, Reason
from hourhand.service.deliveries import spells
from hourhand.service.privacy import suppressions
from tests.faults import unreliable


class Mutant(NamedTuple):
    people: dict[str, int]
    """The kinds of user who would notice."""
    patches: tuple = ()
    unconditional: Callable | None = None
    """Picks writes, by process and by old and new record, that go through whatever is stored."""
    promise: str = ""
    """Words of the promise that must be found broken. Empty for any."""
    seeds: range = range(100)
    """Where only a rare race shows the fault, these begin at one that is known to have it."""


def _state(record):
    return getattr(record, "state", None)


def _without_condition(people, kinds, old_state, new_state):
    def picks(kind, old, new):
        return kind in kinds and (_state(old), _state(new)) == (old_state, new_state)

    return Mutant(people, unconditional=picks)


def _cursor_first():
    insert, advance = stage.insert, stage._advance

    def advance_then_insert(engine, advances, rows, failures):
        advanced = advance(engine, advances, rows, failures)
        stage.enqueue(engine, insert(engine, rows, failures).want_job)
        return advanced

    nothing = stage.Inserted([], set())
    return (stage, "insert", lambda *_: nothing), (stage, "_advance", advance_then_insert)


async def _trusting(entry, row):
    entry._stored = None
    return False


def _retry_whatever_was_abandoned(engine, row, policy, now):
    return transitions.retried(engine, row, Reason.WORKER_LOST, "", now)


async def _nothing(*_):
    return None


def _wrapped(owner, name, wrapper):
    """A patch that calls `wrapper` with the original and its arguments."""
    original = getattr(owner, name)
    return owner, name, lambda *arguments, **options: wrapper(original, *arguments, **options)


def _flow(promise, *patches, seeds=range(100)):
    return Mutant({"crowd": 1}, patches, promise=promise, seeds=seeds)


def _refusal_is_silence(heard, own, key, outcome, *more, **options):
    if outcome.answer in (Answer.REFUSED, Answer.THROTTLED):
        outcome = replace(outcome, answer=Answer.DOWN)
    return heard(own, key, outcome, *more, **options)


def _accepted_just_now(weigh, own, row, sender, outcome, began_at):
    if row.refused_since and outcome.answer is Answer.REFUSED:
        own._accepted[sender] = began_at
    return weigh(own, row, sender, outcome, began_at)


def _slot_is_lost(give_back, own, turn):
    give_back(own, turn)
    own._spare = 0


def _each_at_the_whole_rate(as_of, note, now, unused):
    return replace(as_of(note, now, unused), free_at=now, blocks=[])


def _first_come_first_served(crowded, timeline, request, now):
    return crowded(replace(timeline, had={request.report: 1}), request, now)


def _waiting_is_not_read(head, store, lane, *more):
    found = head(store, lane, *more)
    return found._replace(rows=[]) if lane is Lane.WAITING else found


def _without_events(file, store, retention, found):
    def stripped(each):
        return replace(each, unfiled=tuple(replace(e, event=None) for e in each.unfiled))

    return file(store, retention, list(map(stripped, found)))


ON_THE_STACK = range(1, 100, 2)
FLIGHTY, JUGGLERS = {"flighty": 30}, {"juggler": 15}
STEADY, TRAVELLERS = {"steady": 10}, {"traveller": 15}
PAUSERS, MOVERS = {"pauser": 15}, {"mover": 20}
ANYONE = ("user", "tick", "reconcile", "worker")

MUTANTS = {
    "stage writes only an absent row": _without_condition(TRAVELLERS, ANYONE, None, "pending"),
    "stage replaces only the row that it read": _without_condition(
        TRAVELLERS, ["user"], "pending", "pending"
    ),
    "stage replaces no row that was begun": Mutant(
        TRAVELLERS, ((stage, "replaceable", lambda row, revision: row.revision < revision),)
    ),
    "stage replaces an older revision's row": Mutant(
        PAUSERS, ((stage, "replaceable", lambda row, revision: False),)
    ),
    "stage replaces no newer revision's row": Mutant(
        PAUSERS, ((stage, "replaceable", lambda row, _: row.state in ("pending", "cancelled")),)
    ),
    "the cursor moves last": Mutant(STEADY, _cursor_first(), seeds=range(17, 100)),
    "the cursor moves by compare-and-swap": _without_condition(PAUSERS, ["tick"], None, None),
    "an edit is a compare-and-swap": _without_condition(PAUSERS, ["user"], None, None),
    "an edit stages what was due first": Mutant(
        PAUSERS, ((revise, "_must_stage_first", lambda *_: False),)
    ),
    "an edit takes over what was owed": Mutant(TRAVELLERS, ((replan, "_passed", lambda *_: ()),)),
    "a pause cancels staged rows": Mutant(
        PAUSERS, ((revise, "_review_pending", lambda *_, **__: None),)
    ),
    "a cancel is conditional": _without_condition(PAUSERS, ANYONE, "pending", "cancelled"),
    "the worker reviews the subscription": Mutant(
        PAUSERS, ((deliver, "review", lambda engine, subscription, row, *_: row),)
    ),
    "the worker waits for the instant": Mutant(
        STEADY,
        (
            (deliver, "sleep_until", _nothing),
            (batches, "sleep_until", _nothing),
        ),
    ),
    "the worker looks for a moved twin": Mutant(MOVERS, ((deliver, "twins", lambda *_: []),)),
    "a claim is conditional": _without_condition(STEADY, ANYONE, "pending", "claimed"),
    "a claim into sending is conditional": _without_condition(STEADY, ANYONE, "pending", "sending"),
    "the sending mark needs the claim": _without_condition(STEADY, ANYONE, "claimed", "sending"),
    "an outcome needs the claim": _without_condition(STEADY, ["worker"], "sending", "pending"),
    "a lost write is read back": Mutant(STEADY, ((Entry, "_read_back", _trusting),)),
    "an abandoned send is not retried": Mutant(
        STEADY, ((reconcile, "abandoned", _retry_whatever_was_abandoned),)
    ),
    "a requeue is conditional": _without_condition(
        STEADY, ["tick", "reconcile"], "pending", "pending"
    ),
    "an expired lease is taken back conditionally": _without_condition(
        STEADY, ["reconcile"], "sending", "unknown"
    ),
    "reconcile replaces lost jobs": Mutant(STEADY, ((reconcile, "requeue", lambda *_: 0),)),
    "an edit sends one delivery for a date": Mutant(
        JUGGLERS, ((review, "passed_over", lambda *_: False),), promise="two of one date"
    ),
    "only what came due supersedes": Mutant(
        JUGGLERS,
        (_wrapped(review, "_newer", lambda f, each, *more: f(replace(each, carried=()), *more)),),
        promise="3: ",
    ),
    "a failed write is tried again": Mutant(
        STEADY,
        (_wrapped(Entry, "write", lambda write, entry, row, *_: write(entry, row, ())),),
        promise="nothing was in doubt",
    ),
    "a suppression is looked for again": Mutant(
        FLIGHTY,
        ((reader.Reader, "barred", _nothing),),
        promise="was suppressed",
        seeds=range(15, 100),
    ),
    "workers read opt-outs": Mutant(
        {"sharer": 8},
        ((reader, "_bars", lambda _: {}), (opt_outs, "revise", lambda *_, **__: None)),
        promise="opted out",
    ),
    "a suppression waits for the workers": Mutant(
        FLIGHTY,
        ((suppressions, "suppress", suppressions.suppressions.suppress),),
        promise="was suppressed",
        seeds=range(15, 100),
    ),
    "a new address touches staged rows": Mutant(
        FLIGHTY,
        (_wrapped(revise, "_review_pending", lambda f, engine, key, **_: f(engine, key)),),
        promise="had been replaced",
    ),
    "the tick files the event that a crash left": Mutant(
        PAUSERS, (_wrapped(tick, "file_changes", _without_events),), promise="one event each"
    ),
    "a change keeps what is still unfiled": Mutant(
        PAUSERS,
        (
            _wrapped(
                revise, "with_history", lambda f, old, *more: f(replace(old, unfiled=()), *more)
            ),
        ),
        promise="history",
    ),
    "a delete reaches earlier history": Mutant(
        {"pauser": 4}, ((filing, "_anonymize", lambda *_: set()),), promise="wrong address"
    ),
    "a date is judged by the terms that held": Mutant(
        {"pauser": 4},
        (_wrapped(spells, "revisions", lambda f, *more: f(*more)[-1:]),),
        promise="explain",
    ),
    "health reads the waiting lane": Mutant(
        STEADY, (_wrapped(overdue, "_head", _waiting_is_not_read),), promise="7: "
    ),
    "reconcile marks what waits": Mutant(
        STEADY, ((reconcile, "mark_waiting", lambda *_: None),), promise="3: "
    ),
    "no time is booked past the deadline": _flow(
        "past the worker's deadline",
        _wrapped(rate, "book", lambda f, s, c, r: f(s, c, r._replace(deadline=NO_DEADLINE))),
        seeds=ON_THE_STACK,
    ),
    "a worker that would wait long returns": _flow(
        "6: ", (rate, "_crowded", lambda *_: False), seeds=ON_THE_STACK
    ),
    "the report that has had least goes first": _flow(
        "held up by others", _wrapped(rate, "_crowded", _first_come_first_served)
    ),
    "workers share one timeline": _flow(
        "the rate was exceeded", _wrapped(rate, "_as_of", _each_at_the_whole_rate)
    ),
    "an unused slot is used again": _flow(
        "too slowly", _wrapped(pace.Pace, "give_back", _slot_is_lost)
    ),
    "what the rate turned away comes back soon": _flow(
        "6: ", (unreliable.StackQueue, "hide", lambda *_: None), seeds=ON_THE_STACK
    ),
    "one worker asks for the quota": _flow(
        "two asked", (quota.SharedQuota, "_volunteer", lambda _: asyncio.sleep(0, True))
    ),
    "a refusal holds nobody": _flow("6: ", _wrapped(gate.Gate, "heard", _refusal_is_silence)),
    "silence holds the report": _flow("silence did not hold", (gate, "TRIP_AFTER", 10**6)),
    "a refusal is tried for an hour": _flow("no evidence", (blame, "FAIL_AFTER", timedelta())),
    "a refusal fails only on evidence": _flow(
        "no evidence", _wrapped(blame.Blame, "weigh", _accepted_just_now), seeds=range(4, 100)
    ),
    "a refusal fails in the end": _flow("never failed", (blame, "FAIL_AFTER", timedelta(days=9))),
    "a run of bounces is not believed": _flow(
        "run of bounces", (blame, "BOUNCES_IN_A_ROW", 10**6), seeds=range(2, 100, 10)
    ),
    "webhook hosts take turns": _flow(
        "held up by others", (hosts.Hosts, "take", turns.Turns.take), (hosts, "ALL_HOSTS", 0)
    ),
    "one that killed its worker is tried alone": _flow(
        "not tried alone", (room.Room, "enter", lambda own, alone: own)
    ),
}
