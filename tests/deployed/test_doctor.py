"""`hourhand doctor` and `hourhand redrive` against the deployed stack, with IAM enforced."""

import dataclasses
import json
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from hourhand.aws.ops.drills import ACCOUNT, SIMULATOR
from hourhand.aws.ops.inventory import read_inventory
from hourhand.service import subscriptions
from hourhand.service.deliveries.send_now import send_now
from hourhand.service.subscriptions.drafts import parse_draft
from tests.support.cli import Cli
from tests.support.deployed import NAME
from tests.support.ses_events import ses_event
from tests.support.world import fields


def doctor(site, *options):
    """The exit status, and each check's findings."""
    result = Cli(site.folder)("doctor", "--stack", NAME, "--json", *options)
    findings = {}
    for each in map(json.loads, result.stdout.splitlines()):
        findings.setdefault(each["check"], []).append(each)
    return result.exit_code, findings


def failed(findings):
    return {name for name, found in findings.items() if any(f["level"] == "failure" for f in found)}


def report_delivery(site):
    """Stand in for SES's event about the test delivery, which MiniStack does not send."""
    ledger, resources = site.stack.engine.store.deliveries, site.stack.resources
    [row] = site.eventually(lambda: [r for r in ledger.page(ACCOUNT, None, 9).items if not r.open])
    event = ses_event("Delivery", row.key, SIMULATOR, resources.configuration_set, row.provider_id)
    site.aws["sqs"].send_message(
        QueueUrl=resources.feedback_queue_url, MessageBody=json.dumps(event)
    )


@pytest.fixture
def pager(site):
    """The URL of a queue that is subscribed to the alarm topic."""
    sqs, sns = site.aws["sqs"], site.aws["sns"]
    url = sqs.create_queue(QueueName="pager")["QueueUrl"]
    arn = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"][
        "QueueArn"
    ]
    statement = {
        "Effect": "Allow",
        "Principal": {"Service": "sns.amazonaws.com"},
        "Action": "sqs:SendMessage",
        "Resource": arn,
    }
    policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    sqs.set_queue_attributes(QueueUrl=url, Attributes={"Policy": policy})
    topic = read_inventory(site.stack).topic_arn
    subscription = sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=arn)
    yield url
    sns.unsubscribe(SubscriptionArn=subscription["SubscriptionArn"])


def test_a_new_stack_is_told_what_it_lacks(site):
    rule = read_inventory(site.stack).rules["feedback"]
    site.aws["events"].disable_rule(Name=rule)
    try:
        status, findings = doctor(site)
    finally:
        site.aws["events"].enable_rule(Name=rule)
    assert status == 1
    assert {"rules", "alarm-topic"} <= failed(findings)
    assert rule in findings["rules"][-1]["remedy"]
    assert not [
        each for found in findings.values() for each in found if "be checked" in each["text"]
    ]


def test_a_delivery_and_an_alarm_go_the_whole_way_and_leave_nothing(site, pager):
    site.aws["sesv2"].create_email_identity(EmailIdentity="example.com")
    site.invoke("Tick")
    status, findings = doctor(site, "--test-alarm", "--wait=1")
    assert (status, failed(findings)) == (0, set())
    [message] = site.aws["sqs"].receive_message(QueueUrl=pager, WaitTimeSeconds=5)["Messages"]
    page = json.loads(json.loads(message["Body"])["Message"])
    assert (page["AlarmName"], page["NewStateValue"]) == (f"{NAME}/test", "ALARM")

    before = len(site.mails(SIMULATOR))
    with ThreadPoolExecutor() as pool:
        ses = pool.submit(report_delivery, site)
        _, findings = doctor(site, "--test-delivery", "--report=usage", '--params={"bytes": 1}')
        ses.result()
    assert [each["level"] for each in findings["test-delivery"]] == ["ok", "ok"]
    assert len(site.mails(SIMULATOR)) == before + 1
    store = site.stack.engine.store
    assert store.subscriptions.page(ACCOUNT, None, 9).items == []
    assert store.deliveries.page(ACCOUNT, None, 9).items == []


def test_a_redriven_job_is_delivered(site):
    stack, sqs = site.stack, site.aws["sqs"]

    class IntoDeadLetters:
        def put(self, packs, now):
            for pack in packs:
                body = msgspec.json.encode(pack).decode()
                sqs.send_message(QueueUrl=stack.resources.dead_letters_url, MessageBody=body)

    engine = dataclasses.replace(stack.engine, queue=IntoDeadLetters())
    given = fields("redriven", report="reminder", every="once", start="2099-01-01")
    draft = parse_draft(given, engine.reports)
    subscriptions.put(engine, draft)
    send_now(engine, draft.key, "once")
    assert site.mails(draft.to) == []
    rows = Cli(site.folder).json("redrive", "--stack", NAME)
    assert ("reminder", "redriven") in [(row["report"], row["result"]) for row in rows]
    assert len(site.eventually(lambda: site.mails(draft.to))) == 1
