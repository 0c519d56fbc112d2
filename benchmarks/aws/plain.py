"""The loop that a team would write first: bare boto3, one row and one request at a time."""

import json
import os
import time
from typing import Any

import boto3

from benchmarks.aws.wire import Trace, Wire
from hourhand.aws import schema

LEASE_SECONDS = 120
DAY_MICROSECONDS = 86_400 * 10**6


def run(
    endpoint: str, tables: dict[str, str], shards: int, latency: float, mail: bytes
) -> tuple[float, Trace]:
    """Its seconds, without start-up. It renders nothing: every recipient gets the same mail."""
    os.environ["AWS_ENDPOINT_URL"] = endpoint
    wire = Wire(latency)
    loop = _Loop(tables, f"{endpoint}/000000000000/jobs")
    began = time.monotonic()
    for shard in range(shards):
        for item in loop.due(shard):
            loop.stage(item)
    staging = wire.take()
    for message in staging.messages:
        loop.deliver(json.loads(message), mail)
    seconds, trace = time.monotonic() - began, wire.take()
    for name, amount in staging.counts.items():
        trace.counts[name] += amount
    return seconds, trace


class _Loop:
    def __init__(self, tables: dict[str, str], queue_url: str) -> None:
        self._subscriptions, self._deliveries = tables["subscriptions"], tables["deliveries"]
        self._queue_url = queue_url
        self._dynamodb, self._sqs = boto3.client("dynamodb"), boto3.client("sqs")
        self._ses = boto3.client("sesv2")

    def due(self, shard: int) -> list[Any]:
        pages = self._dynamodb.get_paginator("query").paginate(
            TableName=self._subscriptions,
            IndexName=schema.DUE.name,
            KeyConditionExpression="#part = :part AND #at <= :now",
            ExpressionAttributeNames={"#part": schema.PART, "#at": schema.INSTANT},
            ExpressionAttributeValues={
                ":part": {"S": str(shard)},
                ":now": {"N": str(time.time_ns() // 1000)},
            },
        )
        return [item for page in pages for item in page["Items"]]

    def stage(self, item: Any) -> None:
        key, due_at = {name: item[name] for name in (schema.GROUP, schema.REST)}, item["at"]["N"]
        delivery = key | {schema.REST: {"S": due_at}}
        leased = self._dynamodb.update_item(
            TableName=self._subscriptions,
            Key=key,
            ReturnValues="ALL_NEW",
            UpdateExpression="SET leased = :until",
            ConditionExpression="attribute_not_exists(leased)",
            ExpressionAttributeValues={":until": {"N": str(int(time.time()) + LEASE_SECONDS)}},
        )
        self._dynamodb.put_item(
            TableName=self._deliveries,
            Item=delivery | {"step": {"S": "pending"}},
            ConditionExpression="attribute_not_exists(step)",
        )
        job = {"key": delivery, "to": leased["Attributes"]["to"]["S"]}
        self._sqs.send_message(QueueUrl=self._queue_url, MessageBody=json.dumps(job))
        self._dynamodb.update_item(
            TableName=self._subscriptions,
            Key=key,
            UpdateExpression="SET #at = :next REMOVE leased",
            ExpressionAttributeNames={"#at": schema.INSTANT},
            ExpressionAttributeValues={":next": {"N": str(int(due_at) + DAY_MICROSECONDS)}},
        )

    def deliver(self, job: Any, mail: bytes) -> None:
        self._move(job["key"], "pending", "claimed")
        self._ses.send_email(
            Destination={"ToAddresses": [job["to"]]}, Content={"Raw": {"Data": mail}}
        )
        self._move(job["key"], "claimed", "sent")

    def _move(self, key: Any, old: str, new: str) -> None:
        self._dynamodb.update_item(
            TableName=self._deliveries,
            Key=key,
            UpdateExpression="SET step = :new",
            ConditionExpression="step = :old",
            ExpressionAttributeValues={":old": {"S": old}, ":new": {"S": new}},
        )
