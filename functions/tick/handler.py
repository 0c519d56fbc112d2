"""Each minute: stage what is coming due, then publish the events that are waiting."""

from datetime import timedelta
from functools import cache

from aws_lambda_powertools.utilities.typing import LambdaContext

from hourhand.aws.invocation import Event, deadline, entry_point
from hourhand.aws.limits import TICK_RESERVE
from hourhand.aws.wiring import Stack, own_project_folder
from hourhand.dispatch.tick import scan_shard, tick
from hourhand.model import Event as News
from hourhand.ports import Publisher

AFTER_PUBLISHING = timedelta(seconds=15)


@entry_point
def handler(stack: Stack, event: Event, context: LambdaContext) -> None:
    scan_until = deadline(context, reserve=TICK_RESERVE)
    if "shard" in event:
        # This invokes nothing further, so no chain can reach Lambda's loop detection.
        scan_shard(stack.engine, event["shard"], scan_until)
        return
    itself = context.invoked_function_arn
    tick(stack.engine, scan_until, lambda shard: stack.invoke(itself, {"shard": shard}))
    if stack.engine.settings.publishes_events:
        from hourhand.dispatch.events import publish

        publish(stack.engine, _Publishers(stack), deadline(context, reserve=AFTER_PUBLISHING))


class _Publishers:
    """The bus, the webhook or both. They are set up only when there is something to publish."""

    def __init__(self, stack: Stack) -> None:
        self._stack = stack

    def publish(self, event: News) -> bool:
        bus, url = _destinations()
        publishers: list[Publisher] = []
        if bus:
            from hourhand.aws.publisher import EventBridgePublisher

            publishers.append(EventBridgePublisher(self._stack.clients, bus, self._stack.name))
        if url:
            publishers.append(_webhook(url, self._stack.secrets.signing))
        return all(publisher.publish(event) for publisher in publishers)


@cache
def _destinations() -> tuple[str | None, str | None]:
    from hourhand.project import load_project

    config = load_project(own_project_folder()).config
    return config.events_bus, config.events_url


@cache
def _webhook(url: str, secret: str) -> Publisher:
    from hourhand.channels.webhook import WebhookPublisher

    return WebhookPublisher(url, secret)
