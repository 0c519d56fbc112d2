"""The alarms and the dashboard as synthesized, against what the real code emits.

Tests named `test_model_*` judge alarms with the model in tests/support/cloudwatch.py.
"""

import io
import json
import re
from datetime import timedelta
from types import SimpleNamespace

import pytest
from aws_cdk import App, Duration, Stack
from aws_cdk import aws_apigatewayv2 as gateway
from aws_cdk import aws_events as events
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sqs as sqs
from aws_cdk.assertions import Template
from aws_lambda_powertools import Logger
from msgspec import json as msgjson

from functions.feedback import handler as feedback
from functions.reconcile import handler as reconcile
from functions.worker import handler as worker
from hourhand.aws import metrics
from hourhand.dispatch.writes import update
from hourhand.errors import HourhandError
from hourhand.model import Answer, Origin, Pack, changed
from hourhand.project import load_project
from hourhand.service import actions, subscriptions, switch
from hourhand.service.views import delivery_view
from infra.monitoring import RUNBOOK, Monitoring, Watched
from tests.support.cloudwatch import Deployment, identity, queries_of
from tests.support.emulators import ROOT
from tests.support.projects import write_project
from tests.support.ses_events import ses_event
from tests.support.world import at, ledger

NAME = "Watched"
SOURCE = {"source.py": "def fetch(request):\n    return {}\n"}
REPORTS = {
    "daily": {"report.toml": 'expires_after = "1h"'},
    "digest": SOURCE | {"report.toml": 'lateness_target = "1h"'},
}
WITH_SHADOW = REPORTS | {"trial": SOURCE | {"report.toml": 'shadow = true\nexpires_after = "1h"'}}


class Synthesis:
    """Monitoring by itself, in a stack with stand-ins for what it watches."""

    def __init__(self, folder, reports, topic_arn=None, **options):
        for name, files in reports.items():
            write_project(folder, files, report=name)
        self.project = load_project(folder)
        stack = Stack(App(), NAME)
        Monitoring(
            stack,
            "Monitoring",
            project=self.project,
            log_groups=[logs.LogGroup(stack, "Logs")],
            rules={
                "tick": events.Rule(stack, "Rule", schedule=events.Schedule.rate(Duration.hours(1)))
            },
            watched=Watched(
                api=gateway.HttpApi(stack, "Http"),
                functions={
                    name: lambda_.Function.from_function_name(stack, name, name)
                    for name in ("api", "worker")
                },
                feedback_queue=sqs.Queue(stack, "Feedback"),
                dead_letters={"jobs": sqs.Queue(stack, "DeadLetters")},
            ),
            topic=topic_arn and sns.Topic.from_topic_arn(stack, "Theirs", topic_arn),
            **{"email": None, "runbook_url": RUNBOOK, "often_silent": ()} | options,
        )
        self.template = Template.from_stack(stack).to_json()
        self.alarms = {
            each["AlarmName"].removeprefix(f"{NAME}/"): each
            for each in self.of("CloudWatch::Alarm")
        }

    def of(self, kind):
        resources = self.template["Resources"].values()
        return [each["Properties"] for each in resources if each["Type"] == f"AWS::{kind}"]

    @property
    def widgets(self):
        [dashboard] = self.of("CloudWatch::Dashboard")
        parts = dashboard["DashboardBody"]["Fn::Join"][1]
        return json.loads("".join(p if isinstance(p, str) else "token" for p in parts))["widgets"]

    @property
    def charts(self):
        return [each["properties"] for each in self.widgets if each["type"] == "metric"]

    def deploy(self, **options):
        return Deployment(NAME, self.project.policies, self.alarms, **options)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return Synthesis(tmp_path_factory.mktemp("plain"), REPORTS, email="oncall@example.com")


@pytest.fixture(scope="module")
def shadowed(tmp_path_factory):
    return Synthesis(tmp_path_factory.mktemp("shadowed"), WITH_SHADOW)


@pytest.fixture(scope="module")
def log_stream():
    # Under a name of its own: the real one would take over the package's logging in this process.
    stream = io.StringIO()
    return stream, Logger(service="monitoring-test", stream=stream)


@pytest.fixture(autouse=True)
def log(log_stream, monkeypatch):
    stream, logger = log_stream
    stream.seek(0)
    stream.truncate()
    for module in (metrics, feedback, worker):
        monkeypatch.setattr(module, "logger", lambda: logger)
    return stream


@pytest.fixture
def ses_reports(monkeypatch):
    """Passes SES events about some rows through the feedback function."""

    def report(site, event_type, rows, **kind):
        monkeypatch.setattr(feedback, "own_observer", lambda: site.observer)
        resources = SimpleNamespace(configuration_set="set", feedback_queue_url="")
        stack = SimpleNamespace(engine=site.engine, resources=resources)
        kind |= {"bounceType": "Permanent"} if event_type == "Bounce" else {}
        news = [ses_event(event_type, row.key, "a@example.com", "set", "", **kind) for row in rows]
        records = [{"body": json.dumps(each)} for each in news]
        site.run(lambda: feedback.handler.__wrapped__(stack, {"Records": records}, None))

    return report


def spoil(site, saved):
    """Give a subscription a schedule that no longer loads."""
    table = site.engine.store.subscriptions
    update(table, saved.subscription.key, lambda old: changed(old, schedule="{}"))


def reconcile_once(site):
    """The whole function, which also measures health."""
    with pytest.MonkeyPatch.context() as patch:
        ends = site.clock.now() + timedelta(minutes=4)
        patch.setattr(reconcile, "deadline", lambda _, reserve: ends - reserve)
        site.run(lambda: reconcile.handler.__wrapped__(site, {}, None))


def say_nothing(site, but=None):
    compose = site.composer.compose
    site.composer.compose = lambda s, row: compose(s, row) if s.key.account == but else None


@pytest.fixture
def eventful(plain, ses_reports, monkeypatch):
    """Both reports, after everything that has a metric has happened to them."""
    site = plain.deploy(start="03-13 23:00")
    for report in REPORTS:
        site.subscribe(report, 3, at="23:10")
    site.until("03-13 23:11")
    rows = ledger(site.engine)
    for event_type in ("Delivery", "Bounce", "Complaint"):
        ses_reports(site, event_type, rows if event_type == "Delivery" else rows[-2:])

    monkeypatch.setattr(worker, "own_observer", lambda: site.observer)
    monkeypatch.setattr(worker, "_worker", lambda *_: site.worker)
    monkeypatch.setattr(worker, "hide", lambda *_: None)
    queue = SimpleNamespace(url_of=str)
    stack = SimpleNamespace(engine=site.engine, queue=queue, secrets=None, clients=None)
    body = msgjson.encode(Pack("daily", "", site.clock.now(), (rows[0].key,)))
    record = {"messageId": "1", "body": body, "attributes": {"ApproximateReceiveCount": "1"}}
    event = {"Records": [record]}
    context = SimpleNamespace(get_remaining_time_in_millis=lambda: 300_000)
    site.run(lambda: worker.handler.__wrapped__(stack, event, context))

    reconcile_once(site)

    def both(label, time):
        return [site.subscribe(report, label=label, at=time)[0] for report in REPORTS]

    for minute, answer in [(15, Answer.PERMANENT), (17, Answer.UNKNOWN), (19, Answer.RETRYABLE)]:
        both(answer, f"23:{minute}")
        site.provider.answers(answer, at(f"03-13 23:{minute + 1}"))
        site.until(f"03-13 23:{minute + 1}")
    for saved in both("spoilt", "23:40"):
        spoil(site, saved)
    both("lost", "23:25")
    site.engine.queue.discard(at("03-14 00:00"))
    [cancelled, _] = both("cancelled", "23:26")
    site.run(lambda: subscriptions.pause(site.engine, cancelled.subscription.key))
    site.until("03-13 23:35")

    site.subscribe("daily", label="gap", zone="America/New_York", at="02:30")
    site.subscribe(
        "daily", label="fold", zone="America/New_York", every="once", start="2027-11-07", at="01:30"
    )
    site.clock.advance_to(at("03-14 07:00"))
    site.until("03-14 07:01")
    say_nothing(site)
    site.clock.advance_to(at("11-07 05:30"))
    site.until("11-07 05:31")
    return site


def test_every_metric_of_an_alarm_or_a_chart_is_one_that_the_code_emits(plain, shadowed, eventful):
    named = {
        key
        for alarm in [*plain.alarms.values(), *shadowed.alarms.values()]
        for key, _, _ in queries_of(alarm)[1].values()
    }
    charted = {
        (namespace, name, frozenset(zip(pairs[::2], pairs[1::2], strict=True)))
        for chart in plain.charts
        for line in chart["metrics"]
        for namespace, name, *pairs in [[part for part in line if isinstance(part, str)]]
    }
    from_aws = {key for key in named | charted if key[0] != metrics.NAMESPACE}
    assert {(*key[:2], *dict(key[2])) for key in from_aws} == {
        ("AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName"),
        ("AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName"),
        ("AWS/ApiGateway", "5xx", "ApiId"),
        ("AWS/ApiGateway", "Count", "ApiId"),
        ("AWS/Lambda", "Throttles", "FunctionName"),
    }
    assert named - from_aws - eventful.values.keys() == set()
    assert charted - from_aws - {key[:3] for key in eventful.values} == set()
    assert {key[1] for key in charted - from_aws} == metrics.METRICS.keys()

    # A chart names no unit to CloudWatch, but its axis does to the reader.
    units = {name: unit for _, name, _, unit in eventful.values}
    units["ApproximateAgeOfOldestMessage"] = "Seconds"
    for chart in plain.charts:
        drawn = {units.get(line[1], "Count") for line in chart["metrics"]}
        in_seconds = chart["yAxis"]["left"].get("label") == "seconds"
        assert drawn == {"Seconds" if in_seconds else "Count"}, chart["title"]
    assert {name for _, _, pairs, _ in eventful.values for name, _ in pairs} == {"Stack", "Report"}


def test_the_dashboard_leads_with_lateness_against_the_target_and_names_each_clock(plain):
    first = plain.widgets[0]["properties"]
    lines = [(line[1], line[-1]["stat"]) for line in first["metrics"]]
    assert lines == [("DueToAccepted", each) for each in ("p50", "p90", "p99")]
    targets = {
        chart["title"].split()[0]: chart["annotations"]["horizontal"][0]["value"]
        for chart in plain.charts
        if chart.get("annotations")
    }
    assert {"Lateness": 300, "daily": 300, "digest": 3600}.items() <= targets.items()
    for chart in plain.charts:
        assert re.search(r"\((.+ to \w+|when \w+|now)\)$", chart["title"])


def test_the_saved_query_follows_the_id_that_history_shows(plain, log, ses_reports):
    site = plain.deploy(start="01-04 08:59")
    site.subscribe("daily", 2)
    site.provider.answers(Answer.RETRYABLE, at("01-04 09:01"))
    site.until("01-04 09:05")
    ses_reports(site, "Delivery", rows := ledger(site.engine))
    queries = {each["Name"]: each["QueryString"] for each in plain.of("Logs::QueryDefinition")}
    query = queries[f"{NAME}/Follow one delivery"]
    [field] = re.findall(r"filter (\w+) =", query)
    lines = [json.loads(line) for line in log.getvalue().splitlines()]
    found = [line for line in lines if line[field] == delivery_view(rows[0])["id"]]
    assert list(dict.fromkeys(line["message"] for line in found)) == [
        "pending",
        "sent",
        "delivered",
    ]
    shown = set(re.findall(r"(?<![@\w])\w+", query.partition("display")[2]))
    assert shown - {name for line in found for name in line} == {"exception_name", "request_id"}


def test_each_alarm_notifies_the_topic_and_links_to_a_section_of_the_runbook(plain):
    headings = re.findall(r"^#+ (.+)", (ROOT / RUNBOOK).read_text(), re.MULTILINE)
    anchors = {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}
    for name, alarm in plain.alarms.items():
        page, anchor = alarm["AlarmDescription"].split()[-1].split("#")
        assert (page, anchor) == (RUNBOOK, name.partition("/")[0])
        assert anchor in anchors
        assert alarm["AlarmActions"] == [plain.of("SNS::Subscription")[0]["TopicArn"]]
        assert "OKActions" not in alarm
        assert alarm.get("EvaluateLowSampleCountPercentile") != "ignore"


def test_cloudwatch_may_publish_to_the_topic_and_use_its_key_and_all_must_use_tls(plain):
    def allowed(document):
        cloudwatch = {"Service": "cloudwatch.amazonaws.com"}
        [found] = [each for each in document["Statement"] if each["Principal"] == cloudwatch]
        assert found["Effect"] == "Allow"
        return found

    [topic], [key], [policy] = map(plain.of, ["SNS::Topic", "KMS::Key", "SNS::TopicPolicy"])
    assert "Key" in topic["KmsMasterKeyId"]["Fn::GetAtt"][0]
    assert allowed(key["KeyPolicy"])["Action"] == ["kms:Decrypt", "kms:GenerateDataKey*"]
    publish = allowed(policy["PolicyDocument"])
    assert publish["Action"] == "sns:Publish"
    source = publish["Condition"]["ArnLike"]["aws:SourceArn"]["Fn::Join"][1][-1]
    assert source == f":alarm:{NAME}/*"
    [deny] = [each for each in policy["PolicyDocument"]["Statement"] if each["Effect"] == "Deny"]
    assert deny["Condition"] == {"Bool": {"aws:SecureTransport": "false"}}


def test_a_team_can_bring_its_own_topic_and_runbook_and_excuse_a_silent_report(tmp_path):
    arn, url = "arn:aws:sns:us-east-1:111122223333:oncall", "https://wiki.example.com/hourhand"
    theirs = Synthesis(tmp_path, REPORTS, arn, runbook_url=url, often_silent=["digest"])
    assert theirs.of("SNS::Topic") == theirs.of("KMS::Key") == theirs.of("SNS::TopicPolicy") == []
    assert theirs.alarms["failed"]["AlarmActions"] == [arn]
    assert theirs.alarms["failed"]["AlarmDescription"].endswith(f" {url}#failed")
    assert "nothing-to-say/digest" not in theirs.alarms


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"often_silent": ["digets"]}, "Did you mean `digest`"),
        ({"runbook_url": "https://wiki.example.com/a#b"}, "`runbook_url` cannot be"),
        ({"email": "oncall"}, "oncall"),
    ],
)
def test_a_mistaken_option_is_refused(tmp_path, options, message):
    with pytest.raises(HourhandError, match=message):
        Synthesis(tmp_path, REPORTS, **options)


def test_model_a_fresh_deploy_and_a_quiet_night_fire_nothing(plain):
    site = plain.deploy(start="01-04 00:00")
    site.until("01-04 00:06", down=["tick", "reconcile"])
    assert site.until("01-04 03:00") == set()


def test_model_a_morning_on_time_fires_nothing_even_with_a_passing_error(plain):
    site = plain.deploy()
    for report in REPORTS:
        site.subscribe(report, 30)
    site.provider.answers(Answer.RETRYABLE, at("01-04 09:01"))
    assert site.until("01-04 09:30") == set()
    assert len(site.provider.received) == 60


def test_model_a_dead_tick_pages_nobody_while_reconcile_delivers_on_time(plain):
    site = plain.deploy()
    site.subscribe("daily", at="09:03")
    assert site.until("01-04 09:30", down=["tick"]) == set()
    assert len(site.provider.received) == 1


def test_model_silence_from_both_rules_fires_the_heartbeats_and_they_clear(plain):
    site = plain.deploy()
    site.until("01-04 09:00")
    assert site.until("01-04 09:11", down=["tick", "reconcile"]) == {"watermark-stopped"}
    site.until("01-04 09:21", down=["tick", "reconcile"])
    assert site.firing == {"watermark-stopped", "reconcile-stopped"}
    site.until("01-04 09:26")
    assert site.firing == set()


def test_model_a_dead_reconcile_is_noticed_though_the_tick_runs(plain):
    assert plain.deploy().until("01-04 08:35", down=["reconcile"]) == {"reconcile-stopped"}


def test_model_scans_that_never_finish_fire_the_watermark_and_the_overdue_alarm(plain, monkeypatch):
    site = plain.deploy()
    site.subscribe("daily")
    monkeypatch.setattr("hourhand.dispatch.tick.stage", lambda engine, items, deadline: not items)
    assert site.until("01-04 09:15") == {"watermark-stopped", "staging-overdue"}


def test_model_dead_workers_page_for_each_report_at_its_own_target(plain):
    site = plain.deploy()
    for report in REPORTS:
        site.subscribe(report)
    assert site.until("01-04 09:05", down=["workers"]) == set()
    assert site.until("01-04 09:30", down=["workers"]) == {"still-unsent/daily"}
    assert site.until("01-04 09:31") == {"still-unsent/daily", "sent-late/daily"}
    site.until("01-04 09:40")
    assert site.firing == set()


@pytest.mark.parametrize("stack", ["plain", "shadowed"])
@pytest.mark.parametrize(
    ("answer", "alarm"), [(Answer.PERMANENT, "failed"), (Answer.UNKNOWN, "unknown")]
)
def test_model_one_failed_or_unknown_delivery_pages(request, stack, answer, alarm):
    site = request.getfixturevalue(stack).deploy(start="01-04 08:55")
    site.subscribe("daily")
    site.provider.answers(answer, at("01-04 09:01"))
    assert site.until("01-04 09:10") == {alarm}


def test_model_a_delivery_skipped_as_late_pages_and_its_backfill_is_not_late(plain):
    site = plain.deploy(start="01-04 08:55")
    site.subscribe("daily")
    site.until("01-04 10:05", down=["workers"])
    assert site.until("01-04 10:06") == {"still-unsent/daily", "skipped-as-late"}
    [row] = ledger(site.engine)
    [subscription] = subscriptions.listing(site.engine)
    again = actions.reopened(row, subscription, Origin.BACKFILL, site.clock.now())
    site.run(lambda: actions.commit(site.engine, [(row, again)]))
    assert "sent-late/daily" not in site.until("01-04 10:10")
    assert len(site.provider.received) == 1


def test_model_a_subscription_set_aside_pages_once_and_does_not_flap(plain):
    site = plain.deploy(start="01-04 08:45")
    spoil(site, *site.subscribe("daily"))
    assert site.until("01-04 08:55") == {"set-aside"}
    for minute in range(0, 200, 2):
        site.until(f"01-04 {9 + minute // 60:02}:{minute % 60:02}")
        assert site.firing == {"set-aside"}


@pytest.mark.parametrize(
    ("recipients", "but", "fired"),
    [(20, None, {"nothing-to-say/digest"}), (40, "a7", set()), (5, None, set())],
)
def test_model_a_report_pages_when_it_has_nothing_to_say_to_anyone(plain, recipients, but, fired):
    site = plain.deploy(start="01-04 08:55")
    site.subscribe("digest", recipients)
    say_nothing(site, but)
    assert site.until("01-04 09:05") == fired


@pytest.mark.parametrize(
    ("mails", "event_type", "bad", "fired"),
    [
        (200, "Bounce", 10, {"bounce-rate"}),
        (200, "Bounce", 9, set()),
        (10, "Bounce", 5, set()),
        (500, "Complaint", 3, {"complaint-rate"}),
        (500, "Complaint", 1, set()),
        (10, "Complaint", 3, set()),
    ],
)
def test_model_reputation_pages_only_on_enough_mail(
    plain, ses_reports, mails, event_type, bad, fired
):
    site = plain.deploy(start="01-04 08:59")
    site.subscribe("daily", mails)
    site.until("01-04 09:01")
    rows = ledger(site.engine)
    ses_reports(site, "Delivery", rows[bad:] if event_type == "Bounce" else rows)
    ses_reports(site, event_type, rows[:bad])
    assert site.until("01-04 09:02") == fired


def test_model_a_repeated_event_and_mail_that_ses_never_tried_do_not_count(plain, ses_reports):
    site = plain.deploy(start="01-04 08:59")
    site.subscribe("daily", 240)
    site.until("01-04 09:01")
    rows = ledger(site.engine)
    for _ in range(2):
        ses_reports(site, "Delivery", rows[40:])
        ses_reports(site, "Bounce", rows[:9])
        ses_reports(site, "Bounce", rows[9:30], bounceSubType="OnAccountSuppressionList")
        ses_reports(site, "Complaint", rows[30:40], complaintSubType="OnAccountSuppressionList")
        ses_reports(site, "Complaint", rows[-2:])
    counted = {
        name: len(values)
        for (_, name, dimensions, _), values in site.values.items()
        if len(dimensions) == 1
    }
    assert [counted[name] for name in ("DueToDelivered", "Bounced", "Complained")] == [200, 9, 2]
    assert site.until("01-04 09:02") == set()


@pytest.mark.parametrize(
    ("alarm", "readings", "fires"),
    [
        ("unhealthy", {"m": [0, 0, 3]}, False),
        ("unhealthy", {"m": [0, 1, 1]}, True),
        ("unhealthy", {"m": [1, None, 1]}, True),
        ("unhealthy", {"m": [1, 1, 0, 0]}, False),
        ("api-errors", {"errors": [1, 1, 1], "requests": [1, 1, 1]}, True),
        ("api-errors", {"errors": [900], "requests": [30_000]}, True),
        ("api-errors", {"errors": [2], "requests": [2]}, False),
        ("api-errors", {"errors": [9], "requests": [30_000]}, False),
        ("throttled", {"worker": [40]}, False),
        ("throttled", {"worker": [40, 0], "api": [0, 1]}, True),
        ("feedback-late", {"m": [12 * 60]}, False),
        ("feedback-late", {"m": [16 * 60]}, True),
    ],
)
def test_model_lasting_trouble_pages_and_a_blip_does_not(plain, alarm, readings, fires):
    """The readings are five minutes apart, and the last is now."""
    site = plain.deploy()
    for id, values in readings.items():
        key, _, _ = queries_of(plain.alarms[alarm])[1][id]
        for back, value in enumerate(reversed(values)):
            if value is not None:
                site.values[key].append((site.clock.now() - back * timedelta(minutes=5), value))
    assert site.firing == ({alarm} if fires else set())


def test_model_a_halt_that_is_left_on_pages_until_it_is_lifted(plain):
    site = plain.deploy()

    def firing_at(time):
        site.until(f"01-04 {time}")
        reconcile_once(site)
        return site.firing

    assert firing_at("08:05") == firing_at("08:10") == set()
    switch.halt(site.engine, why="wrong prices")
    assert [firing_at("08:15"), firing_at("08:20")] == [set(), {"unhealthy"}]
    switch.unhalt(site.engine)
    assert [firing_at("08:25"), firing_at("08:30")] == [{"unhealthy"}, set()]


def test_model_one_dead_letter_pages(plain):
    site = plain.deploy()
    [(key, _, _)] = queries_of(plain.alarms["dead-letters/jobs"])[1].values()
    site.values[key].append((site.clock.now(), 0))
    assert site.until("01-04 08:01") == set()
    site.values[key].append((site.clock.now(), 1))
    assert site.until("01-04 08:02") == {"dead-letters/jobs"}


def test_model_a_shadow_report_pages_for_nothing(shadowed):
    site = shadowed.deploy(start="01-04 08:45")
    site.subscribe("trial", 2)
    site.subscribe("trial", 30, label="silent", at="10:10")
    spoil(site, *site.subscribe("trial", label="spoilt"))
    say_nothing(site)
    site.until("01-04 10:05", down=["workers"])
    assert site.until("01-04 10:15") == set()
    for name in ("SkippedLate", "SetAside", "NothingToSay"):
        assert identity("Hourhand", name, {"Stack": NAME}, "Count") in site.values
