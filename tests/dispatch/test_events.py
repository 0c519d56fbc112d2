import msgspec
import pytest

from hourhand.dispatch.events import GIVE_UP_AFTER, announce, any_filed, publish
from hourhand.dispatch.revise import unsubscribe
from hourhand.model import Actor, Answer, Event, Outcome
from hourhand.records.formats import to_format_1
from hourhand.records.notes import EVENTS
from hourhand.service import subscriptions
from hourhand.service.health.status import status
from hourhand.service.privacy import accounts, suppressions
from tests.support.operating import on_each_store, once, watch
from tests.support.stores import new_store
from tests.support.world import KEY, World, at


class Backend:
    def __init__(self, up=True, name="events_url", refuses=()):
        self.up, self.name, self.refuses, self.events = up, name, refuses, []

    def publish(self, event):
        self.events.append(event)
        if event.type in self.refuses:
            return Outcome(Answer.REFUSED, "HTTP 400")
        return Outcome(Answer.ACCEPTED) if self.up else Outcome(Answer.DOWN, "timed out")


def published(world, up=True):
    backend = Backend(up)
    publish(world.engine, backend, at("12-01 00:00"))
    return sorted(backend.events, key=lambda event: event.type)


def eventful(**settings):
    world = World(settings=settings)
    world.save()
    world.provider.answers(Answer.PERMANENT, until=at("01-05 00:00"))
    world.until("01-04 10:00")
    subscriptions.edit(world.engine, KEY, {"zone": "Asia/Tokyo"}, by=Actor.RECIPIENT)
    for _ in range(2):
        unsubscribe(world.engine, KEY, by=Actor.RECIPIENT)
        suppressions.suppress(world.engine, "a1@example.com", "bounced")
    return world


def test_the_backend_hears_of_each_failure_change_and_opt_out_once():
    world = eventful(publishes_events=True)
    suppressed, failed, moved, left = published(world)

    assert (suppressed.type, suppressed.data["address"]) == ("address.suppressed", "a1@example.com")
    assert (failed.type, failed.data["key"]) == ("delivery.failed", "a1/daily//2027-01-04/0")
    assert (moved.type, moved.data["schedule"]["zone"]) == ("subscription.changed", "Asia/Tokyo")
    assert (left.type, left.data["account"]) == ("subscription.unsubscribed", "a1")
    assert published(world) == []


def test_events_wait_under_the_same_ids_while_the_backend_is_down():
    world = eventful(publishes_events=True)
    refused = published(world, up=False)

    assert len(refused) == 4
    assert published(world.until("01-04 10:01")) == refused


def test_no_event_is_stored_where_nobody_listens():
    assert published(eventful()) == []


def filed(world, type, count):
    for number in range(count):
        data = {"account": "a1", "address": "zoe@example.com"}
        announce(world.engine, type, number, world.clock.now(), data)
    return world


def listening(**options):
    return World(settings={"publishes_events": True}, **options)


def offered(world, backend, time=None, others=()):
    """The types of the events that one round offers."""
    if time:
        world.clock.advance_to(at(f"01-04 {time}"))
    backend.events.clear()
    publish(world.engine, backend, at("12-01 00:00"), others)
    return [event.type for event in backend.events]


def backlog(world):
    found = status(world.engine)
    return [
        [text for text in said if "Events" in text] for said in (found.problems, found.warnings)
    ]


@on_each_store
def test_300_refused_events_hold_up_no_other_and_are_logged_and_shown(kind, tmp_path, caplog):
    world, backend = listening(store=new_store(kind, tmp_path)), Backend(refuses={"bad"})
    filed(filed(world, "bad", 300), "good", 5)

    assert offered(world, backend).count("good") == 5
    assert caplog.messages == ["events_url did not take 300 events: HTTP 400."]
    problems, [warning] = backlog(world)
    assert (problems, "300 failed at events_url: HTTP 400" in warning) == ([], True)

    assert offered(filed(world, "later", 1), backend) == ["later"]
    world.clock.advance_to(at("01-04 00:06"))
    [problem], _ = backlog(world)
    assert problem.startswith("Events not yet published: 300, the oldest for 6 min")

    backend.refuses = ()
    assert offered(filed(world, "newest", 1), backend) == ["newest", *["bad"] * 300]
    assert backlog(world) == [[], []]


def test_a_refused_event_waits_longer_each_time_up_to_15_minutes():
    world, backend = filed(listening(), "bad", 1), Backend(refuses={"bad"})
    minutes = [n for n in range(60) if offered(world, backend, f"00:{n:02}")]
    assert minutes == [0, 1, 2, 3, 5, 9, 17, 32, 47]


def test_a_backend_that_is_down_gets_few_tries_and_then_everything(caplog):
    world, backend = filed(listening(), "news", 300), Backend(up=False)
    assert len(offered(world, backend, "00:06")) == GIVE_UP_AFTER
    assert caplog.messages == ["events_url did not take 5 events: timed out."]
    assert "timed out" in backlog(world)[0][0]
    backend.up = True
    assert len(offered(world, backend, "00:07")) == 300
    assert not any_filed(world.engine.store)


def test_a_backlog_that_nothing_publishes_is_a_problem_until_it_expires():
    world = filed(listening(), "news", 1)
    world.clock.advance_to(at("01-04 00:06"))
    assert "None has failed" in backlog(world)[0][0]
    world.clock.advance_to(at("01-19 00:00"))
    assert backlog(world) == [[], []]


@pytest.mark.parametrize("mended", [True, False])
def test_one_destination_neither_waits_for_the_other_nor_hears_twice(mended):
    world, bus, webhook = filed(listening(), "news", 20), Backend(False, "events_bus"), Backend()
    for time, heard in [("00:00", 20), ("00:01", 0)]:
        offered(world, bus, time, others=[webhook.name])
        assert len(offered(world, webhook, others=[bus.name])) == heard
    if mended:
        bus.up = True
        assert len(offered(world, bus, "00:30", others=[webhook.name])) == 20
    else:
        assert offered(world, webhook) == [], "the bus was taken out of the project"
    assert not any_filed(world.engine.store)


def test_an_event_that_has_failed_still_reads_as_a_plain_event():
    world, backend = filed(listening(), "news", 1), Backend(up=False)
    offered(world, backend)
    [note] = world.engine.store.notes.page(EVENTS.name, None, 9).items
    assert [
        msgspec.convert(msgspec.json.decode(to_format_1(note))["value"], Event)
    ] == backend.events


@pytest.mark.parametrize("erase_first", [True, False])
def test_a_failed_try_that_races_an_erase_keeps_no_event(erase_first, monkeypatch):
    world, backend = filed(listening(), "news", 1), Backend(up=False)
    steps = [lambda: offered(world, backend), lambda: accounts.erase(world.engine, "a1")]
    outer, inner = steps if erase_first else reversed(steps)
    target = (backend, "publish") if erase_first else (world.engine.store.notes, "remove")
    watch(monkeypatch, *target, before=once(inner))
    outer()
    assert len(backend.events) == 1
    assert not any_filed(world.engine.store)


def test_a_try_that_failed_while_the_clock_was_ahead_is_made_again_when_it_is_back():
    world = filed(World(settings={"publishes_events": True}), "address.suppressed", 1)
    ahead = World("01-10 00:00", store=world.engine.store)
    assert len(published(ahead, up=False)) == 1

    assert published(ahead) == []
    assert len(published(world)) == 1
