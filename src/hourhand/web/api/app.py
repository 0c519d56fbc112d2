"""From an HTTP API event to its answer: the same code behind API Gateway and `hourhand serve`."""

import logging
import re
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import msgspec
from aws_lambda_powertools.event_handler import APIGatewayHttpResolver, Response
from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2 as Request

from hourhand.dispatch.engine import Engine
from hourhand.errors import HourhandError
from hourhand.secrets import Secrets
from hourhand.web.api import limits, problems
from hourhand.web.api.operation import Operation
from hourhand.web.api.problems import HttpError
from hourhand.web.api.reading import read_body, read_parts
from hourhand.web.api.routes import OPERATIONS

log = logging.getLogger(__name__)

LINK_PATH = "/r/{token}"
TICK_PATH = "/tick"
RETRY_SECONDS = 2
_PARAMETER = re.compile(r"\{(\w+)\}")

Payload = dict[str, Any]
Answer = Response[Any]
Handler = Callable[..., Answer]


@dataclass(frozen=True, kw_only=True)
class Host:
    """What differs between a stack and one machine."""

    engine: Engine
    secrets: Callable[[], Secrets]
    authorise: Callable[[Request], None]
    """Raises an HttpError unless the request may use the private routes."""
    wake_tick: Callable[[], None] | None
    """Starts a tick and does not wait for it. None turns the tick endpoint off."""
    outages: tuple[type[Exception], ...]
    """The errors of its storage."""


class Api:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._thread = threading.local()

    def __call__(self, event: Payload) -> Payload:
        # Powertools keeps the request in a class attribute, which threads would overwrite. Each
        # thread has a resolver of its own, whose instance attribute hides that one.
        if not hasattr(self._thread, "resolver"):
            self._thread.resolver = _Router(self._host).resolver
        resolver: APIGatewayHttpResolver = self._thread.resolver
        resolver.current_event = Request(event)
        return resolver.resolve(event, cast(Any, None))


class _Router:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.resolver = APIGatewayHttpResolver()
        self._methods: list[tuple[str, str]] = []
        for each in OPERATIONS:
            self._add([each.method], each.path, each.name, partial(self._operate, each))
        self._add(["GET", "HEAD", "POST"], LINK_PATH, "recipient_link", self._link)
        self._add(["POST"], TICK_PATH, "tick", self._tick)
        self.resolver.not_found(lambda _: self._answer("no_route", self._no_route))

    def _add(self, methods: list[str], path: str, name: str, handler: Handler) -> None:
        def route(**parameters: str) -> Answer:
            return self._answer(name, partial(handler, **parameters))

        self.resolver.route(_PARAMETER.sub(r"<\1>", path), methods)(route)
        self._methods += [(_PARAMETER.sub("[^/]+", path), method) for method in methods]

    def _answer(self, name: str, handler: Handler) -> Answer:
        """The log names the route, never the path or the query: they hold accounts and tokens."""
        began = time.perf_counter()
        try:
            answer = handler(self.resolver.current_event)
        except Exception as error:
            answer = _problem(self._refusal(name, error))
        answer.headers.setdefault("Cache-Control", "no-store")
        answer.headers.setdefault("X-Content-Type-Options", "nosniff")
        status, taken = answer.status_code, round((time.perf_counter() - began) * 1000, 1)
        extra = {"action": "request", "route": name, "status": status, "milliseconds": taken}
        log.info("%s %d %s ms", name, status, taken, extra=extra)
        return answer

    def _refusal(self, name: str, error: Exception) -> HourhandError:
        if isinstance(error, HourhandError) and not problems.is_setup_fault(error):
            return error
        log.error("%s failed: %s", name, _summary(error), extra={"action": "request_failed"})
        if isinstance(error, (HourhandError, *self._host.outages)):
            message = "Storage is unavailable. The change, if any, may have been made. Try again."
            return HttpError(503, message, None, {"Retry-After": str(RETRY_SECONDS)})
        return HttpError(500, "Hourhand failed. Its log says where.", None)

    def _operate(self, operation: Operation, request: Request, **path: str) -> Answer:
        self._host.authorise(request)
        engine = self._host.engine
        try:
            result = operation.function(engine, **read_parts(operation, request, path))
        finally:
            engine.observer.flush()
        if result is None:
            return Response(204, body="")
        body = msgspec.json.encode(result)
        if len(body) > limits.ANSWER_BYTES:
            raise HourhandError(
                f"The answer would be {len(body):,} bytes long, and the limit is "
                f"{limits.ANSWER_BYTES:,}. Give a smaller `limit`, or use the command line.",
                field="limit",
            )
        headers = {"ETag": f'"{result.revision}"'} if operation.tagged else {}
        status = 201 if operation.creates and result.created else 200
        return Response(status, "application/json", body, headers)

    def _link(self, request: Request, token: str) -> Answer:
        from hourhand.links import Links
        from hourhand.web.recipient.page import respond

        links, content_type = Links(self._host.secrets()), request.headers.get("Content-Type", "")
        status, headers, body = respond(
            self._host.engine, links, request.http_method, token, content_type, read_body(request)
        )
        self._host.engine.observer.flush()
        return Response(status, body=body, headers=headers)

    def _tick(self, request: Request) -> Answer:
        from hourhand.channels.signing import verify

        if self._host.wake_tick is None:
            message = "The tick endpoint is off. Set `tick_endpoint = true` in hourhand.toml."
            raise HttpError(404, message, "path")
        if not verify(self._host.secrets().tick, request.headers, read_body(request)):
            message = "The signature is missing, wrong, or more than five minutes from our clock."
            raise HttpError(403, message, "webhook-signature")
        self._host.wake_tick()
        return Response(202, body="")

    def _no_route(self, request: Request) -> Answer:
        path = request.path
        if not path.startswith(("/r/", TICK_PATH)):
            self._host.authorise(request)
        allowed = ", ".join(method for rule, method in self._methods if re.fullmatch(rule, path))
        if not allowed or request.http_method in allowed.split(", "):
            message = f"There is no route {path[:100]!r}. docs/api.md lists them."
            raise HttpError(404, message, "path")
        message = f"{request.http_method[:20]!r} does not apply here. Use {allowed}."
        raise HttpError(405, message, "method", {"Allow": allowed})


def _problem(error: HourhandError) -> Answer:
    problem = problems.problem_of(error)
    headers = error.headers if isinstance(error, HttpError) else {}
    return Response(problem.status, problems.CONTENT_TYPE, msgspec.json.encode(problem), headers)


def _summary(error: Exception) -> str:
    """What failed and where, without a library's own words, which can quote a key or an item."""
    if isinstance(error, HourhandError):
        return str(error)
    cause = getattr(error, "cause", None) or error
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "strerror", None)
    if isinstance(response := getattr(cause, "response", None), dict):
        code = response.get("Error", {}).get("Code")
    frames = traceback.extract_tb(error.__traceback__)
    places = " < ".join(f"{each.filename}:{each.lineno}" for each in reversed(frames))
    return f"{type(cause).__name__}{f' ({code})' if code else ''} at {places}"
