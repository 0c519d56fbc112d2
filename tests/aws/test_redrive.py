"""`hourhand redrive`, on MiniStack's SQS."""

import json
import uuid
from datetime import date
from types import SimpleNamespace

import msgspec
import pytest
from botocore.exceptions import EndpointConnectionError

from hourhand.aws.ops import redrive
from hourhand.model import DeliveryKey, Pack
from tests.support.cli import Cli, new_project
from tests.support.stores import clients_of, new_sqs_queue
from tests.support.world import at

EVENT = json.dumps(
    {
        "detail": {
            "eventType": "Send",
            "mail": {"timestamp": "2027-01-04T09:00:00Z", "messageId": "m"},
        }
    }
)


def job(report, account="a1"):
    key = DeliveryKey(account, report, "", date(2027, 1, 4), 0)
    return msgspec.json.encode(Pack(report, "v1", at("01-04 09:00"), (key,))).decode()


class Queues:
    def __init__(self, folder):
        clients = clients_of("ministack")
        self.sqs, self.cli = clients["sqs"], Cli(folder)
        queue = new_sqs_queue(clients, ["daily", "weekly"])
        self.urls = queue.urls | {
            name: self.sqs.create_queue(QueueName=uuid.uuid4().hex)["QueueUrl"]
            for name in ("dead", "feedback", "dead feedback")
        }
        resources = SimpleNamespace(
            dead_letters_url=self.urls["dead"],
            feedback_queue_url=self.urls["feedback"],
            feedback_dead_letters_url=self.urls["dead feedback"],
            configuration_set="set",
        )
        self.stack = SimpleNamespace(name="Test", clients=clients, queue=queue, resources=resources)

    def put(self, name, bodies):
        for body in bodies:
            self.sqs.send_message(QueueUrl=self.urls[name], MessageBody=body)

    def drain(self):
        """Take all that is visible, by queue."""
        found = {}
        for name, url in self.urls.items():
            while got := self.sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10).get(
                "Messages"
            ):
                found.setdefault(name, []).extend(each["Body"] for each in got)
        return {name: sorted(bodies) for name, bodies in found.items()}

    def redrive(self, *options):
        rows = self.cli.json("redrive", "--stack", "Test", *options)
        return [(row["kind"], row["report"], row["messages"], row["result"]) for row in rows]


@pytest.fixture
def queues(tmp_path, monkeypatch):
    queues = Queues(tmp_path)
    monkeypatch.setattr("hourhand.aws.wiring.open_stack", lambda name: queues.stack)
    monkeypatch.setattr(redrive, "WAIT_SECONDS", 0)
    return queues


DAILY = sorted(job("daily", f"a{n}") for n in range(23))


def test_each_letter_goes_back_to_its_own_queue(queues):
    queues.put("dead", [*DAILY, job("weekly")])
    queues.put("dead feedback", [EVENT])
    assert queues.redrive() == [
        ("feedback", None, 1, "redriven"),
        ("jobs", "daily", 23, "redriven"),
        ("jobs", "weekly", 1, "redriven"),
    ]
    assert queues.drain() == {"daily": DAILY, "weekly": [job("weekly")], "feedback": [EVENT]}


def test_a_dry_run_counts_them_and_leaves_them_visible(queues):
    queues.put("dead", [*DAILY, "junk"])
    assert queues.redrive("--dry-run", "--discard") == [
        ("jobs", "daily", 23, "redriven"),
        ("unreadable", None, 1, "discarded"),
    ]
    assert queues.drain() == {"dead": sorted([*DAILY, "junk"])}


@pytest.mark.parametrize("options", [[], ["--discard"]])
def test_a_letter_with_nowhere_to_go_is_kept_unless_it_is_discarded(queues, options):
    queues.put("dead", ["[]", job("gone"), job("daily")])
    queues.put("dead feedback", ["{}"])
    result = "discarded" if options else "kept"
    assert queues.redrive(*options) == [
        ("jobs", "daily", 1, "redriven"),
        ("removed_report", "gone", 1, result),
        ("unreadable", None, 2, result),
    ]
    kept = {} if options else {"dead": ["[]", job("gone")], "dead feedback": ["{}"]}
    assert queues.drain() == {"daily": [job("daily")], **kept}


@pytest.mark.parametrize("step", ["receive_message", "send_message", "delete_message"])
@pytest.mark.parametrize(
    "error", [KeyboardInterrupt(), EndpointConnectionError(endpoint_url="sqs")]
)
def test_nothing_is_lost_wherever_it_is_interrupted(queues, monkeypatch, step, error):
    queues.put("dead", DAILY)
    real, allowed = getattr(queues.sqs, step), iter([True, True])

    def fails_on_the_third(**request):
        if not next(allowed, False):
            raise error
        return real(**request)

    with monkeypatch.context() as patch:
        patch.setattr(queues.sqs, step, fails_on_the_third)
        queues.cli.refused("redrive", "--stack", "Test")
    assert queues.redrive()
    after = queues.drain()
    assert list(after) == ["daily"]
    assert set(after["daily"]) == set(DAILY)


@pytest.mark.parametrize("command", ["redrive", "doctor"])
def test_without_a_stack_it_says_how_to_name_one(tmp_path, command):
    assert "--stack NAME" in new_project(tmp_path).refused(command)
