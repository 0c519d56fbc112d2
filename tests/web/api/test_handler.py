"""The Lambda function's own checks, on events that the test stack's gateway never sends."""

from datetime import UTC, datetime
from unittest import mock

import pytest

from functions.api.handler import handler
from hourhand.channels.signing import signed_headers
from tests.support.projects import SECRETS
from tests.support.world import World

CALLER = {"iam": {"userArn": "arn:aws:iam::000000000000:role/backend"}}


def status_of(stack, route, request, authorizer=None, headers=None):
    method, path = request.split()
    context = {"stage": "$default", "http": {"method": method}, "authorizer": authorizer}
    event = {"routeKey": route, "rawPath": path, "rawQueryString": "", "headers": headers or {}}
    return handler.__wrapped__(stack, event | {"requestContext": context}, None)["statusCode"]


@pytest.fixture
def stack():
    return mock.Mock(engine=World().engine, secrets=SECRETS)


@pytest.mark.parametrize(
    ("route", "authorizer", "status"),
    [
        ("$default", CALLER, 200),
        ("$default", None, 403),
        ("$default", {"jwt": {"claims": {}}}, 403),
        ("GET /r/{token}", CALLER, 403),
    ],
)
def test_a_private_route_needs_the_iam_route_and_a_caller(stack, route, authorizer, status):
    assert status_of(stack, route, "GET /v1/suppressions", authorizer) == status


def test_a_signed_tick_wakes_the_tick_function_only_where_its_route_exists(stack):
    signed = signed_headers(SECRETS.tick, "cron", b"", datetime.now(UTC))
    assert status_of(stack, "$default", "POST /tick", CALLER, signed) == 404
    assert status_of(stack, "POST /tick", "POST /tick") == 403
    stack.wake_tick.assert_not_called()
    assert status_of(stack, "POST /tick", "POST /tick", None, signed) == 202
    stack.wake_tick.assert_called_once_with()
