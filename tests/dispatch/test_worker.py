import asyncio
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise
from threading import Barrier

import pytest

from hourhand import HourhandError
from hourhand.aws.limits import WORKER_RESERVE
from hourhand.dispatch.reconcile import reconcile
from hourhand.dispatch.worker import Worker
from hourhand.errors import ComposeError
from hourhand.model import Answer, Outcome
from hourhand.ports import Measure
from hourhand.records.notes import QUOTA
from hourhand.service import subscriptions
from hourhand.service.privacy import suppressions
from hourhand.simulator.simulation import BlankComposer
from tests.support.notes import plant
from tests.support.operating import once, watch
from tests.support.stores import new_store
from tests.support.world import KEY, World, at, due_now

LATER = at("01-04 09:05")


class Source(BlankComposer):
    def __init__(self, fetch):
        self.fetch = fetch

    def compose(self, subscription, delivery):
        return super().compose(subscription, delivery) if self.fetch() else None


@pytest.mark.parametrize("store", ["sqlite", "dynalite"])
def test_a_repeated_job_sends_nothing(store, tmp_path):
    world, keys = due_now(store=new_store(store, tmp_path))
    for _ in range(3):
        assert not world.deliver(keys, LATER).failed

    assert world.sent == ["01-04"]
    assert world.measured(Measure.DUPLICATES) == 2


@pytest.mark.parametrize("store", ["sqlite", "ministack"])
def test_sixteen_racing_workers_send_once(store, tmp_path):
    all_have_read = Barrier(16, timeout=60)
    composer = Source(lambda: all_have_read.wait() + 1)
    world, keys = due_now(store=new_store(store, tmp_path))
    plant(world.engine.store, QUOTA, {"quota": {}, "read_at": world.clock.now().isoformat()})
    workers = [Worker(world.engine, composer, {"email": world.provider}) for _ in range(16)]
    with ThreadPoolExecutor(16) as pool:
        left = list(
            pool.map(lambda w: asyncio.run(w.deliver("daily", keys, LATER)).failed, workers)
        )

    assert (world.sent, world.outcomes, any(left)) == (["01-04"], ["01-04 sent"], False)


def test_a_job_that_comes_a_little_early_waits_and_one_that_comes_far_too_early_is_put_back():
    world = World()
    world.save()
    keys = [row.key for row in world.until("01-04 08:55").rows]
    world.lose_queue()

    world.deliver(keys, LATER)
    assert (world.sent, world.rows[0].next_attempt_at) == ([], at("01-04 09:00"))

    world.clock.advance_to(at("01-04 08:59:59"))
    world.deliver(keys, LATER)
    assert world.rows[0].started_at == at("01-04 09:00")


def test_jobs_left_at_the_deadline_are_handed_back_untouched():
    world, keys = due_now(20, concurrency=1)
    before, send = world.rows, world.provider.send
    world.provider.send = lambda message: (world.clock.sleep(60), send(message))[1]

    left = world.deliver(keys, LATER)
    assert (len(world.sent), len(left.later), left.failed) == (6, 14, set())
    assert world.clock.now() <= LATER + WORKER_RESERVE
    assert [r for r in world.rows if r.key in left.later] == [
        r for r in before if r.key in left.later
    ]

    world.provider.send = send
    assert world.until("01-04 09:07").outcomes == ["01-04 sent"] * 20
    assert {row.attempts for row in world.rows} == {1}


@pytest.mark.parametrize("store", ["sqlite", "dynalite"])
def test_one_mark_that_the_store_refuses_costs_the_other_nine_nothing(store, tmp_path, monkeypatch):
    world, keys = due_now(10, store=new_store(store, tmp_path))
    table = world.engine.store.deliveries
    write = "swap" if store == "sqlite" else "_replace"  # Inside `put`, whether shared or not.

    def refuse(*arguments):
        changes = arguments[0] if store == "sqlite" else [arguments]
        if refusing and any(new.key == keys[3] for _, new in changes):
            raise ConnectionError

    refusing = True
    watch(monkeypatch, table, write, before=refuse)
    assert world.deliver(keys, LATER).failed == {keys[3]}
    refusing = False
    assert Counter(world.outcomes) == {"01-04 sent": 9, "01-04 pending": 1}

    assert world.until("01-04 09:01").outcomes == ["01-04 sent"] * 10
    assert set(world.provider.received.values()) == {1}


def test_a_mark_that_was_made_though_every_try_failed_is_followed_by_its_send(monkeypatch):
    world, keys = due_now()
    table = world.engine.store.deliveries
    put = table.put

    async def put_and_fail(old, new):
        won = await put(old, new)
        if new.state == "sending":
            raise ConnectionError
        return won

    monkeypatch.setattr(table, "put", put_and_fail)
    world.deliver(keys, LATER)

    assert (world.outcomes, world.sent) == (["01-04 sent"], ["01-04"])


def test_an_answer_is_recorded_through_ten_seconds_of_a_failing_store(monkeypatch):
    world, keys = due_now()

    def refuse(old, new):
        if new.state == "sent" and world.clock.now() < at("01-04 09:00:10"):
            raise ConnectionError

    watch(monkeypatch, world.engine.store.deliveries, "put", before=refuse)
    world.deliver(keys, LATER)

    assert world.outcomes == ["01-04 sent"]


@pytest.mark.parametrize("platform", ["machine", "aws"])
@pytest.mark.parametrize("change", ["suppress", "readdress", "pause"])
def test_no_mail_begins_once_a_change_has_returned_in_the_middle_of_a_burst(change, platform):
    world, sent = World(platform=platform, settings={"send_rate": 10}), []
    world.save_many(100)
    send = world.provider.send
    world.provider.send = lambda message: sent.append(message.to) or send(message)
    world.until("01-04 09:00:03")
    soon = [row.key.subscription for row in world.rows if row.state == "pending"][15:25]

    def act():
        addresses = [f"{key.account}@example.com" for key in soon]
        if change == "suppress":
            suppressions.suppress_all(world.engine, addresses)
        for key in soon:
            if change == "pause":
                subscriptions.pause(world.engine, key)
            elif change == "readdress":
                subscriptions.edit(world.engine, key, {"to": f"{key.account}@example.org"})
        return set(addresses) - set(sent)

    spared = world.loop.run(asyncio.to_thread(act))
    world.until("01-04 09:00:20")

    assert len(spared) == 10
    assert not spared & set(sent)
    assert len(sent) == (100 if change == "readdress" else 90)


def test_an_answer_after_the_lease_replaces_unknown():
    world, keys = due_now()
    world.lose_queue()

    def stalled(message):
        world.clock.sleep(600)
        reconcile(world.engine, world.clock.now() + timedelta(minutes=1))
        assert world.outcomes == ["01-04 unknown no_answer"]
        return Outcome(Answer.ACCEPTED)

    world.provider.send = stalled
    world.deliver(keys, LATER)

    assert world.outcomes == ["01-04 sent"]


def test_retries_back_off_to_fifteen_minutes_and_fail_after_a_day():
    world, tries = World(), []
    world.save(every="week", on="mon")
    world.provider.send = lambda _: tries.append(world.clock.now()) or Outcome(Answer.RETRYABLE)
    world.until("01-06 00:00")

    gaps = [later - earlier for earlier, later in pairwise(tries)]
    assert world.outcomes == ["01-04 failed provider_error"]
    assert world.rows[0].attempts == len(tries)
    assert gaps[0] <= timedelta(minutes=1) < timedelta(minutes=7) < gaps[-1]
    assert max(gaps) <= timedelta(minutes=15)
    assert timedelta(hours=24) <= tries[-1] - tries[0] <= timedelta(hours=24, minutes=15)


def test_retry_after_is_honoured_even_when_a_duplicate_job_comes():
    world, keys = due_now(channel="webhook")
    answers = [Outcome(Answer.ACCEPTED), Outcome(Answer.RETRYABLE, retry_after=timedelta(hours=2))]
    world.provider.send = lambda _: answers.pop()
    world.until("01-04 10:00").deliver(keys, at("01-04 10:05"))

    assert world.until("01-04 12:00").rows[0].accepted_at == at("01-04 11:00")


@pytest.mark.parametrize(
    ("options", "outcome"),
    [
        ({"shadow": True}, "skipped shadow"),
        ({"allowlist": ("*@example.org", "a2@example.com")}, "skipped not_allowlisted"),
        ({"allowlist": ()}, "skipped not_allowlisted"),
        ({"allowlist": ("*@example.com",)}, "sent"),
        ({"composer": Source(lambda: False), "has_source": True}, "skipped nothing_to_say"),
        ({"settings": {"cutoff": at("01-04 09:00")}}, "skipped before_cutoff"),
        ({"settings": {"cutoff": at("01-04 08:59")}}, "sent"),
    ],
)
def test_what_a_report_withholds_is_recorded_with_its_reason(options, outcome):
    world = World(**options)
    world.save()

    assert world.until("01-04 12:00").outcomes == [f"01-04 {outcome}"]
    assert len(world.sent) == (outcome == "sent")


@pytest.mark.parametrize(
    ("error", "detail"),
    [(ComposeError("source.py timed out"), "source.py timed out"), (KeyError("a1@"), "KeyError")],
)
def test_a_failing_source_is_retried_and_sends_no_broken_mail(error, detail):
    def fetch():
        if world.clock.now() < LATER:
            raise error
        return True

    world = World(composer=Source(fetch), has_source=True, version="v7")
    world.save()

    [row] = world.until("01-04 09:04").rows
    assert (row.reason, row.detail, world.sent) == ("report_error", detail, [])
    [row] = world.until("01-04 09:30").rows
    assert (row.state, row.version, world.sent) == ("sent", "v7", ["01-04"])


def test_a_reminder_that_expires_while_its_data_is_fetched_is_skipped():
    composer = Source(lambda: world.clock.sleep(50) or True)
    world = World(composer=composer, has_source=True, expires_after=timedelta(seconds=30))
    world.save()

    assert world.until("01-04 10:00").outcomes == ["01-04 skipped expired"]


def test_a_copy_is_kept_for_the_stated_time_and_by_default_not_at_all():
    for keep_for, kept in [(None, None), (timedelta(days=2), b"")]:
        world, [key] = due_now(keep_for=keep_for)
        artifacts = world.until("01-04 10:00").engine.artifacts

        assert artifacts.get(key, at("01-06 08:00")) == kept
        assert artifacts.get(key, at("01-06 10:00")) is None
        assert world.rows[0].artifact == bool(keep_for)


def test_a_suppressed_address_gets_nothing_in_any_letter_case():
    world = World()
    world.save(to="Ada@example.com")
    suppressions.suppress(world.engine, "ada@EXAMPLE.com")
    world.until("01-04 12:00")
    suppressions.unsuppress(world.engine, "ADA@example.com")

    assert world.until("01-05 12:00").outcomes == ["01-04 skipped suppressed", "01-05 sent"]


def test_nothing_is_sent_under_secrets_that_would_hide_the_suppressions():
    world, keys = due_now()
    suppressions.suppress(world.engine, "a1@example.com")
    engine = replace(world.engine, hash_key=lambda: b"another seed")

    left = world.deliver(keys, LATER, Worker(engine, BlankComposer(), world.channels)).failed

    assert (left, world.sent) == (set(keys), [])
    with pytest.raises(HourhandError, match="seed"):
        suppressions.suppress(engine, "a2@example.com")


def test_a_receiver_that_is_gone_ends_the_subscription():
    world, _ = due_now(channel="webhook")
    world.provider.send = lambda _: Outcome(Answer.PERMANENT, "410", gone=True)

    assert world.until("01-07 00:00").outcomes == ["01-04 failed rejected"]
    assert subscriptions.get(world.engine, KEY).status == "unsubscribed"


def test_a_read_that_fails_after_the_claim_costs_seconds_and_blames_no_crash(monkeypatch):
    def fetch():
        world.clock.sleep(2)
        watch(monkeypatch, world.engine.store.notes, "get", before=fail)
        return True

    fail = once(lambda: 1 / 0)
    world, _ = due_now(has_source=True, composer=Source(fetch))

    [row] = world.until("01-04 09:00:30").rows
    assert (row.state, row.attempts) == ("sent", 1)
    assert row.accepted_at > at("01-04 09:00:05")
