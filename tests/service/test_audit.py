import random
from collections import Counter
from datetime import date, timedelta

import pytest

from hourhand.errors import HourhandError
from hourhand.model import Answer, DeliveryKey, Origin, Settings, State
from hourhand.service import subscriptions
from hourhand.service.deliveries.actions import Action, act_on
from hourhand.service.deliveries.audit import audit
from hourhand.service.deliveries.backfill import backfill
from hourhand.service.deliveries.finding import Selection
from tests.support.operating import answered, lose, on_each_store, rewire, tamper, watch
from tests.support.stores import new_store
from tests.support.world import KEY, World, at

START = date(2027, 1, 4)
MONTH_END = {"every": "month", "on": "last business day"}


def running(until="01-08 12:00", fields=None, **options):
    world = World(**options)
    world.save(**(fields or {}))
    return world.until(until)


def audited(world, first=START, **conditions):
    """The findings, as "hole 01-05", and what was not judged."""
    steps = list(audit(world.engine, Selection(first=first, **conditions)))
    findings = [f"{f.kind} {str(f.local_date)[5:]}".strip() for s in steps for f in s.findings]
    return findings, dict(sum((Counter(step.unjudged) for step in steps), Counter()))


def backfilled(world, first=START, dry_run=False, **conditions):
    """The dates that were taken on, and the refusals."""
    steps = list(backfill(world.engine, Selection(first=first, **conditions), dry_run=dry_run))
    world.run_until(world.clock.now() + timedelta(minutes=1))
    done = sorted(f"{row.key.local_date:%m-%d}" for step in steps for row in step.done)
    return done, [refusal.why for step in steps for refusal in step.refused]


@on_each_store
def test_a_hole_is_found_and_filled_once_under_its_normal_key(kind, tmp_path):
    world = running(store=new_store(kind, tmp_path), catch_up=1)
    keys = [row.key for row in world.rows]
    assert audited(world) == ([], {})
    lose(world, 5, 7)
    world.provider.received.clear()
    assert audited(world) == (["hole 01-05", "hole 01-07"], {})
    assert audited(world, last=date(2027, 1, 6)) == (["hole 01-05"], {})
    assert backfilled(world, dry_run=True) == (["01-05", "01-07"], [])
    assert world.sent == []
    assert backfilled(world) == (["01-05", "01-07"], [])
    assert backfilled(world) == ([], [])
    assert (world.sent, audited(world)) == (["01-05", "01-07"], ([], {}))
    assert [row.key for row in world.rows] == keys
    assert world.rows[1].origin is Origin.BACKFILL


@pytest.mark.parametrize("seed", range(12))
def test_no_history_of_edits_and_pauses_shows_a_false_hole(seed):
    draw, world = random.Random(seed), running("01-04 00:01")
    changes = [
        *({"zone": zone} for zone in ("Pacific/Kiritimati", "Pacific/Pago_Pago", "Europe/Paris")),
        *({"at": times} for times in ("00:05", "23:55", ["06:00", "18:00"])),
        {"every": "week", "on": "fri", "if_closed": "before", "closed": ["2027-01-08"]},
        {"every": "week", "on": "fri", "if_closed": "after", "closed": ["2027-01-15"]},
        {"every": "day", "on": None, "if_closed": None, "closed": None},
        {"last_sent": "2027-01-12"},
    ]
    for _ in range(20):
        chance = draw.random()
        if chance < 0.7:
            world.edit(**draw.choice(changes))
        else:
            (subscriptions.pause if chance < 0.8 else subscriptions.resume)(world.engine, KEY)
        world.run_until(world.clock.now() + timedelta(minutes=draw.randrange(1, 3000)))
        assert audited(world)[0] == []
        assert backfilled(world)[0] == []


def test_it_says_what_it_could_not_judge():
    world = running("01-20 12:00", settings={"retention": timedelta(days=10)})
    lose(world, *range(4, 11))
    assert audited(world) == ([], {"past_retention": 1})
    subscriptions.pause(world.engine, KEY)
    assert audited(world, date(2027, 1, 18)) == ([], {"inactive": 1})
    subscriptions.resume(world.until("01-22 12:00").engine, KEY)
    assert audited(world, date(2027, 1, 18)) == ([], {"inactive": 1})
    assert audited(running("01-06 12:00"), date(2027, 1, 2)) == ([], {"before_change": 1})


def test_a_date_that_business_days_moved_after_it_was_sent_is_no_hole():
    world = running("01-28 12:00", MONTH_END | {"closed": ["2027-01-29"]})
    world.edit(closed=None)
    world.until("01-31 12:00")
    assert (audited(world), backfilled(world, account="a1")) == (([], {}), ([], []))
    assert world.sent == ["01-28"]


def test_what_a_stopped_tick_has_not_reached_is_told_from_a_hole():
    world = running("01-05 12:00")
    world.outage(at("01-07 00:00"))
    assert audited(world.until("01-06 12:00")) == (["not_staged 01-06"], {})
    backfilled(world)
    assert world.until("01-07 01:00").sent == ["01-04", "01-05", "01-06"]


@pytest.mark.parametrize(
    "breaks", [lambda w: tamper(w, schedule="{"), lambda w: rewire(w, reports={})]
)
def test_a_subscription_that_is_set_aside_is_one_finding_and_is_not_backfilled(breaks):
    world = running("01-04 12:00")
    breaks(world)
    assert audited(world.until("01-05 10:00")) == (["set_aside"], {})
    done, refused = backfilled(world)
    assert (done, len(refused)) == ([], 1)


def test_the_ledger_is_read_in_batches(monkeypatch):
    world = World()
    world.save_many(300)
    store = world.until("01-08 12:00").engine.store
    reads = watch(monkeypatch, store.deliveries, "get", "page")
    queries = watch(monkeypatch, store, "ledger")
    steps = list(audit(world.engine, Selection(first=date(1970, 1, 1), last=date(9999, 1, 1))))
    assert sum(step.recorded[State.SENT] for step in steps) == 1500
    assert len(steps) > 1
    assert len(reads) < 40
    assert queries == []


def test_dates_skipped_as_late_are_backfilled_even_after_a_change_of_schedule():
    world = running("01-04 00:01", catch_up=1)
    world.outage(at("01-07 10:00"))
    world.until("01-07 12:00")
    assert backfilled(world, last=START) == (["01-04"], [])
    world.edit(every="week", on="fri")
    assert backfilled(world, account="a1") == (["01-05", "01-06"], [])
    assert world.sent == ["01-04", "01-05", "01-06", "01-07"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: answered(Answer.ACCEPTED),
        lambda: answered(Answer.UNKNOWN),
        lambda: answered(Answer.PERMANENT),
        lambda: running("01-04 10:00", shadow=True),
        lambda: running("01-04 08:00"),
        lambda: running("01-04 10:00", {"last_sent": "2027-01-04"}),
        lambda: running("01-04 10:00", settings={"cutoff": at("01-04 09:30")}),
    ],
)
def test_backfill_leaves_alone_what_was_not_missed_even_when_it_is_named(make):
    world = make()
    before = world.rows
    done, refused = backfilled(world, keys=(DeliveryKey(*KEY, START, 0),))
    assert (done, len(refused), world.rows) == ([], 1, before)


@pytest.mark.parametrize(
    "settings", [Settings(retention=timedelta(days=7)), Settings(cutoff=at("01-05 12:00"))]
)
def test_backfill_does_not_trust_a_missing_row_that_may_only_have_been_forgotten(settings):
    world = running("01-09 12:00")
    lose(world, 4, 5)
    done, refused = backfilled(rewire(world, settings=settings), account="a1")
    assert done == []
    assert "may have been sent" in refused[0]


def test_a_date_before_the_subscription_began_is_sent_only_to_a_named_account():
    world = running("01-04 12:00")
    assert backfilled(world, date(2027, 1, 3)) == ([], [])
    assert backfilled(world, date(2027, 1, 3), account="a1") == (["01-03"], [])
    assert world.sent == ["01-03", "01-04"]


def test_a_cancelled_date_is_sent_only_when_chosen_and_once_it_is_due():
    world, cancelled = running("01-04 08:55"), (State.CANCELLED,)
    act_on(world.engine, Action.CANCEL, world.rows[0].key)
    assert backfilled(world, account="a1", states=cancelled) == ([], [])
    assert backfilled(world.until("01-04 10:00"), account="a1") == ([], [])
    assert backfilled(world, states=cancelled) == (["01-04"], [])
    assert world.sent == ["01-04"]


def test_a_cancelled_resend_is_not_backfilled_since_the_first_copy_may_have_arrived():
    world = answered(Answer.UNKNOWN)
    for action in (Action.RESEND, Action.CANCEL):
        act_on(world.engine, action, world.rows[0].key)
    assert backfilled(world, states=(State.CANCELLED,)) == ([], [])


def test_backfill_needs_its_dates():
    with pytest.raises(HourhandError, match="first date"):
        backfilled(running("01-04 10:00"), None)
