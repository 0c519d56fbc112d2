"""Delivers a batch of jobs from one report's queue."""

from functools import lru_cache

import msgspec
from aws_lambda_powertools.utilities.typing import LambdaContext

from hourhand.aws.invocation import Event, come_again, deadline, entry_point
from hourhand.aws.limits import WORKER_RESERVE, worker_share
from hourhand.aws.metrics import logger
from hourhand.aws.queue import read_pack
from hourhand.aws.wiring import Stack, own_observer, own_project_folder
from hourhand.dispatch.worker import Worker
from hourhand.model import Pack
from hourhand.ports import Channel
from hourhand.project import load_project
from hourhand.reports import ReportComposer
from hourhand.secrets import Secrets


@entry_point
def handler(stack: Stack, event: Event, context: LambdaContext) -> Event:
    records = event["Records"]
    packs: dict[str, Pack] = {}
    for record in records:
        try:
            packs[record["messageId"]] = read_pack(record["body"])
        except msgspec.DecodeError:
            logger().error("Unreadable message", action="receive", message_id=record["messageId"])
    done = _deliver(stack, packs, context)
    return come_again(stack, [r for r in records if r["messageId"] not in done])


def _deliver(stack: Stack, packs: dict[str, Pack], context: LambdaContext) -> set[str]:
    """Gives the ids of the messages that need not come again."""
    now, until = stack.engine.clock.now(), deadline(context, reserve=WORKER_RESERVE)
    for pack in packs.values():
        own_observer().span("QueueAge", pack.ready_at, now, pack.report)
    worker = _worker(stack, stack.secrets)
    oldest_first = sorted(packs.values(), key=lambda pack: pack.ready_at)
    again = set()
    for report in {pack.report for pack in oldest_first}:
        keys = dict.fromkeys(key for p in oldest_first if p.report == report for key in p.keys)
        again |= worker.deliver(report, list(keys), until)
    return {message for message, pack in packs.items() if again.isdisjoint(pack.keys)}


@lru_cache(maxsize=1)
def _worker(stack: Stack, secrets: Secrets) -> Worker:
    """Kept, with its connections, for as long as the secrets stay the same."""
    project = load_project(own_project_folder())
    policies = stack.engine.reports.values()
    channels: dict[str, Channel] = {}
    if any(policy.channel == "email" for policy in policies):
        channels["email"] = stack.mail_channel()
    if any(policy.channel == "webhook" for policy in policies):
        from hourhand.channels.webhook import WebhookChannel

        allow_private = project.config.allow_private_webhooks
        channels["webhook"] = WebhookChannel(secrets.signing, allow_private=allow_private)
    composer = ReportComposer(project, secrets, stack.public_url)
    shares = {p.name: worker_share(p, stack.engine.settings).sources for p in policies}
    return Worker(stack.engine, composer, channels, shares)
