"""A synthesized stack's monitoring, and things that can happen to what it watches."""

import json
from datetime import timedelta

import pytest
from aws_cdk import App, Duration, Stack
from aws_cdk import aws_apigatewayv2 as gateway
from aws_cdk import aws_events as events
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sqs as sqs
from aws_cdk.assertions import Template

from functions.reconcile import handler as reconcile
from hourhand.model import changed
from hourhand.project import load_project
from hourhand.records.writes import update
from infra.monitoring import RUNBOOK, Monitoring, Watched
from tests.support.cloudwatch import Deployment
from tests.support.projects import write_project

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
