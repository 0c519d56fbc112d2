from hourhand.dispatch.events import publish
from hourhand.dispatch.revise import unsubscribe
from hourhand.model import Answer, Outcome
from hourhand.service import subscriptions, suppressions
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
    subscriptions.edit(world.engine, KEY, {"zone": "Asia/Tokyo"}, by_recipient=True)
    for _ in range(2):
        unsubscribe(world.engine, KEY, by="recipient")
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
