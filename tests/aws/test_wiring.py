import pytest

from hourhand.aws import clients as aws_clients
from hourhand.aws.publisher import EventBridgePublisher
from hourhand.aws.wiring import open_stack
from hourhand.errors import HourhandError
from hourhand.model import Event
from tests.aws.tampering import intercept
from tests.contract.records import NOW
from tests.support.emulators import free_port


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"AWS_DEFAULT_REGION": None}, "No AWS region is set"),
        ({"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}, "No AWS credentials"),
        ({"AWS_PROFILE": "absent"}, r"\(absent\) could not be found"),
        ({}, "could not be reached"),
    ],
)
def test_a_set_up_fault_is_explained(monkeypatch, changes, message):
    monkeypatch.setattr(aws_clients, "ATTEMPTS", 1)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    for name, value in changes.items():
        monkeypatch.setenv(name, value) if value else monkeypatch.delenv(name)
    with pytest.raises(HourhandError, match=message):
        open_stack("Hourhand")


@pytest.mark.parametrize(
    ("reply", "published"),
    [
        ((200, {"FailedEntryCount": 0, "Entries": [{"EventId": "1"}]}), "accepted"),
        ((200, {"FailedEntryCount": 1, "Entries": [{"ErrorCode": "InternalFailure"}]}), "refused"),
        ((400, {"__type": "AccessDeniedException"}), "down"),
    ],
)
def test_an_event_counts_as_published_only_if_the_bus_took_it(clients, reply, published):
    requests = intercept(clients["events"], "PutEvents", lambda *_: reply)
    event = Event("e-1", "delivery.failed", NOW, {"account": "a"})
    assert EventBridgePublisher(clients, "bus", "Stack").publish(event).answer == published
    [entry] = requests[0]["Entries"]
    assert (entry["EventBusName"], entry["DetailType"]) == ("bus", "delivery.failed")
    assert entry["Detail"] == '{"id":"e-1","stack":"Stack","data":{"account":"a"}}'
