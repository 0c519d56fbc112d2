"""Reads a request into the types that an operation asks for, or names the field at fault."""

import base64
import re
from collections.abc import Mapping
from functools import cache
from typing import Any, get_origin
from urllib.parse import parse_qs

import msgspec
from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2 as Request

from hourhand.calendar.values import suggestion
from hourhand.errors import HourhandError
from hourhand.web.api import limits
from hourhand.web.api.inputs import BatchRow
from hourhand.web.api.operation import Operation
from hourhand.web.api.problems import HttpError

_COMPLAINT = re.compile(r"(?s)(?P<what>.*?)(?: - at `\$\.?(?P<place>[^`]*)`)?")
_ABOUT_A_NAME = re.compile(r"(?s)Object (contains unknown|missing required) field `(.*)`")


def read_parts(operation: Operation, request: Request, path: Mapping[str, str]) -> dict[str, Any]:
    types, parts = operation.parts, {}
    _refuse_unkept_conditions(operation, request)
    query = _query(request.raw_query_string)
    if "query" in types:
        parts["query"] = _convert(_single(query, types["query"], path), types["query"], "query")
    elif query:
        name = next(iter(query))[:60]
        raise HourhandError(f"This route takes no query, and {name!r} was given.", field=name)
    if "headers" in types:
        names = [each.encode_name for each in msgspec.structs.fields(types["headers"])]
        given = {name: request.headers[name] for name in names if name in request.headers}
        parts["headers"] = _convert(given, types["headers"], "headers")
    body = read_body(request)
    if "body" in types:
        parts["body"] = _convert(_json(body), types["body"], "body")
    elif body.strip() not in (b"", b"{}"):
        # Such as a report to unhalt, or a `dry_run`: passing over it would do something else.
        raise HourhandError("This route takes no body. Put its fields in the query.", field="body")
    return parts


def read_body(request: Request) -> bytes:
    text = request.body or ""
    body = base64.b64decode(text) if request.is_base64_encoded else text.encode(errors="replace")
    if len(body) > limits.BODY_BYTES:
        message = f"The body is {len(body):,} bytes long. The limit is {limits.BODY_BYTES:,}."
        raise HttpError(413, message, "body")
    return body


def _refuse_unkept_conditions(operation: Operation, request: Request) -> None:
    """A write that ignored its precondition would overwrite what the caller meant to protect."""
    if operation.method == "GET":
        return
    kept = "If-Match" if operation.conditional else None
    for name in ("If-Match", "If-None-Match", "If-Unmodified-Since"):
        if name in request.headers and name != kept:
            message = (
                f"This route cannot keep to {name}. Only actions on one subscription take If-Match."
            )
            raise HttpError(400, message, name)


def _query(text: str) -> dict[str, list[str]]:
    try:
        return parse_qs(text, True, errors="strict", max_num_fields=limits.QUERY_FIELDS)
    except UnicodeError:
        raise HttpError(400, "The query is not percent-encoded UTF-8.", "query") from None
    except ValueError:
        raise HttpError(400, f"The query has over {limits.QUERY_FIELDS} fields.", "query") from None


def _single(query: dict[str, list[str]], kind: type, path: Mapping[str, str]) -> dict[str, Any]:
    """Each field's one value, or all of them where the type takes a list."""
    values: dict[str, Any] = dict(path)
    for name, given in query.items():
        if name in _lists(kind):
            values[name] = given
        elif len(given) > 1 or name in path:
            raise HourhandError(f"{name[:60]!r} is given twice. Keep one.", field=name[:60])
        else:
            values[name] = given[0]
    return values


@cache
def _lists(kind: type) -> set[str]:
    return {each.name for each in msgspec.structs.fields(kind) if get_origin(each.type) is list}


def _json(body: bytes) -> object:
    try:
        return msgspec.json.decode(body.decode("utf-8-sig") or "{}")
    except UnicodeError as error:
        raise HttpError(400, f"The body is not UTF-8: {error}.", "body") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise HttpError(400, f"The body cannot be read as JSON: {error}.", "body") from None


def _convert(value: object, kind: Any, part: str) -> Any:
    try:
        return msgspec.convert(value, kind, strict=part == "body")
    except msgspec.ValidationError as error:
        raise _invalid(str(error), kind, part) from None


def _invalid(complaint: str, kind: Any, part: str) -> HourhandError:
    """msgspec says where the fault is only in its message."""
    found = _COMPLAINT.fullmatch(complaint)
    assert found
    what, place = found["what"], (found["place"] or "")[:100]
    about = _ABOUT_A_NAME.fullmatch(what)
    if about is None:
        return HourhandError(f"`{place or part}`: {what[:200]}.", field=place or part)
    name = about[2][:60]
    field = f"{place}.{name}" if place else name
    if about[1] == "missing required":
        return HourhandError(f"`{field}` is missing from the {part}.", field=field)
    known = (BatchRow if place else kind).__struct_fields__
    remedy = suggestion(name, {each: each for each in known})
    remedy = remedy or f" Its fields are: {', '.join(known)}."
    return HourhandError(f"{name!r} is not a field of the {part}.{remedy}", field=field)
