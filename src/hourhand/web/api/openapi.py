"""The OpenAPI document, from the types that read requests and write answers.

`make openapi` writes it to docs/openapi.json.
"""

import json
import sys
from importlib.metadata import version
from inspect import getdoc
from types import NoneType
from typing import Any

import msgspec

from hourhand.web.api import problems
from hourhand.web.api.app import LINK_PATH, TICK_PATH
from hourhand.web.api.operation import Operation
from hourhand.web.api.results import Problem
from hourhand.web.api.routes import OPERATIONS

Json = dict[str, Any]

_REFERENCE = "#/components/schemas/{name}"
_PROBLEMS = {
    400: "The request cannot be read.",
    401: "The bearer token is missing or wrong.",
    403: "The signature is missing or wrong, or its signer may not do this.",
    404: "What was named does not exist.",
    409: "It does not fit the present state.",
    412: "The subscription has changed since that ETag.",
    413: "The body is over the limit.",
    422: "A value is refused.",
    429: "Throttled. Nothing was changed.",
    500: "A fault in Hourhand.",
    503: "Storage is unavailable. The change may have been made.",
    504: "Out of time. The change may have been made.",
}
_SECURITY = {
    "bearer": {"type": "http", "scheme": "bearer", "description": "For `hourhand serve`."},
    "sigv4": {
        "type": "apiKey",
        "in": "header",
        "name": "Authorization",
        "description": "For a stack: AWS Signature Version 4, for the service `execute-api`.",
        "x-amazon-apigateway-authtype": "awsSigv4",
    },
}


def document() -> Json:
    types = [Problem, *(each.result for each in OPERATIONS)]
    types += [each.parts["body"] for each in OPERATIONS if "body" in each.parts]
    paths: Json = {}
    for each in OPERATIONS:
        paths.setdefault(each.path, {})[each.method.lower()] = _operation(each)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Hourhand", "version": version("hourhand")},
        "servers": [{"url": "http://127.0.0.1:8700", "description": "`hourhand serve`"}],
        "security": [{name: []} for name in _SECURITY],
        "paths": paths | _public_paths(),
        "components": {
            "schemas": msgspec.json.schema_components(types, ref_template=_REFERENCE)[1],
            "responses": {_problem_name(status): _problem(status) for status in _PROBLEMS},
            "securitySchemes": _SECURITY,
        },
    }


def text() -> str:
    return json.dumps(document(), indent=1) + "\n"


def _operation(operation: Operation) -> Json:
    parts = operation.parts
    described = {
        "operationId": operation.name,
        "summary": getdoc(operation.function),
        "tags": [operation.function.__module__.rpartition(".")[2]],
        "parameters": [
            *_parameters(operation.path, parts.get("query"), "query"),
            *_parameters(operation.path, parts.get("headers"), "header"),
        ],
        "responses": _successes(operation)
        | _problems(*(status for status in _PROBLEMS if status != 412 or operation.conditional)),
    }
    if body := parts.get("body"):
        required = any(each.required for each in msgspec.structs.fields(body))
        described["requestBody"] = {"required": required, "content": _json(body)}
    return described


def _parameters(path: str, kind: Any, place: str) -> list[Json]:
    parameters = []
    for field in msgspec.structs.fields(kind) if kind else ():
        schema = _inlined(field.type)
        if field.default not in (msgspec.NODEFAULT, msgspec.UNSET, None):
            schema["default"] = field.default
        name = field.encode_name
        where = "path" if f"{{{name}}}" in path else place
        parameters.append({"name": name, "in": where, "required": field.required, "schema": schema})
    return parameters


def _inlined(kind: Any) -> Json:
    """A parameter is left out, not null, and its enumerations are spelt out in place."""
    [whole], named = msgspec.json.schema_components([kind], ref_template="{name}")
    schema: Json = next(each for each in whole.get("anyOf", [whole]) if each != {"type": "null"})
    for each in (schema, schema.get("items", {})):
        if "$ref" in each:
            each.update(type="string", enum=named[each.pop("$ref")]["enum"])
    return schema


def _successes(operation: Operation) -> Json:
    if operation.result is NoneType:
        return {"204": {"description": "Done."}}
    answer = {"content": _json(operation.result)}
    if operation.tagged:
        tag = {"description": "The revision, for If-Match.", "schema": {"type": "string"}}
        answer["headers"] = {"ETag": tag}
    statuses = {"200": "Done.", "201": "Created."} if operation.creates else {"200": "Done."}
    return {status: {"description": words, **answer} for status, words in statuses.items()}


def _public_paths() -> Json:
    def text_parameter(name: str, place: str) -> Json:
        return {"name": name, "in": place, "required": True, "schema": {"type": "string"}}

    public: Json = {"tags": ["public"], "security": []}
    page = {
        "description": "A page for the recipient.",
        "content": {"text/html": {}, problems.CONTENT_TYPE: {}},
    }
    link = public | {
        "parameters": [text_parameter("token", "path")],
        "responses": {str(status): page for status in (200, 400, 404, 409, 413, 503)},
    }
    one_click = {"type": "object", "properties": {"List-Unsubscribe": {"const": "One-Click"}}}
    form = {"content": {"application/x-www-form-urlencoded": {"schema": one_click}}}
    signature = ("webhook-id", "webhook-timestamp", "webhook-signature")
    return {
        LINK_PATH: {
            "get": link | {"operationId": "show_link", "summary": "The page. It changes nothing."},
            "post": link
            | {
                "operationId": "use_link",
                "summary": "One-click unsubscribe (RFC 8058), and the page's own forms.",
                "requestBody": form,
            },
        },
        TICK_PATH: {
            "post": public
            | {
                "operationId": "tick",
                "summary": "Start a tick, if `tick_endpoint` is on. Signed as a Standard Webhook.",
                "parameters": [text_parameter(name, "header") for name in signature],
                "responses": {"202": {"description": "Started."}} | _problems(403, 404, 413, 503),
            }
        },
    }


def _json(kind: Any, content_type: str = "application/json") -> Json:
    return {content_type: {"schema": {"$ref": _REFERENCE.format(name=kind.__name__)}}}


def _problems(*statuses: int) -> Json:
    return {str(s): {"$ref": f"#/components/responses/{_problem_name(s)}"} for s in statuses}


def _problem_name(status: int) -> str:
    return f"Problem{status}"


def _problem(status: int) -> Json:
    content = _json(Problem, problems.CONTENT_TYPE)
    if status in (403, 413, 429, 500, 503, 504):
        content["application/json"] = {"schema": {"description": "API Gateway's own answer."}}
    return {"description": _PROBLEMS[status], "content": content}


if __name__ == "__main__":
    sys.stdout.write(text())
