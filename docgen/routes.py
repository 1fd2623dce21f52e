"""HTTP routes and shapes, from the OpenAPI document."""

import json
import os
import tempfile
from contextlib import closing
from pathlib import Path
from unittest import mock

from sayso._contract.bodies import API
from sayso.server import create_app

from .markdown import link, prose, table

_INTRODUCTION = f"""\
Routes are under `{API}` and take `Authorization: Bearer TOKEN`. A refusal is a 4xx and changes
nothing; a 503 means that the ledger or the policy can't be used. Both hold an
{link("ErrorReply")}. A server has this as OpenAPI at `{API}/openapi.json`, and the
[HTTP guide](../http.md) puts the routes in order.

These routes, their fields and the error codes are stable, and replies may gain fields. So are
[`/metrics`](../operations.md#metrics) and [`/.well-known/jwks.json`](../receipts.md#keys), at the
server's root. The names of shapes, the inbox's own URLs and all other routes may change."""


def blocks():
    document, areas = openapi(), {}
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            title = f"{method.upper()} {path.removeprefix(API)}"
            areas.setdefault(route["tags"][0], []).append((title, route))
    yield "# HTTP routes"
    yield _INTRODUCTION
    for area, routes in areas.items():
        yield f"## {area}"
        for title, route in routes:
            yield f"### `{title}`"
            yield from _route(route)
    yield "## Shapes"
    yield "A field in **bold** is required, or always present."
    for name, schema in sorted(document["components"]["schemas"].items()):
        yield f"### {name}"
        yield prose(schema.get("description"))
        yield _fields(schema) if "properties" in schema else f"{_type(schema)}."


def openapi():
    with tempfile.TemporaryDirectory() as folder:
        # Neither the developer's settings nor their files may shape the page.
        alone = {name: value for name, value in os.environ.items() if "SAYSO_" not in name}
        with mock.patch.dict(os.environ, alone | {"XDG_CONFIG_HOME": folder}, clear=True):
            app = create_app(f"sqlite:///{Path(folder, 'ledger.db')}")
            with closing(app.state.shared.ledger):
                return app.openapi()


def _route(route):
    yield prose(route.get("description"))
    facts = ["Needs no token"] if route.get("security") == [] else []
    for place in ("query", "header"):
        given = [each for each in route.get("parameters", ()) if each["in"] == place]
        if given:
            facts.append(f"{place.title()}: {', '.join(map(_parameter, given))}")
    if body := route.get("requestBody"):
        facts.append(f"Body: {_content(body)}")
    for status, reply in route["responses"].items():
        if status.startswith("2"):
            facts.append(f"Reply: {status}, {_content(reply)}".removesuffix(", "))
    yield "\n".join(f"- {fact}" for fact in facts)


def _parameter(parameter):
    default = parameter["schema"].get("default")
    return f"`{parameter['name']}`" + (f" (default {_literal(default)})" if default else "")


def _content(message):
    return " or ".join(
        _type(each["schema"]) if kind == "application/json" and each["schema"] else f"`{kind}`"
        for kind, each in message.get("content", {}).items()
    )


def _fields(schema):
    rows = []
    for name, field in schema["properties"].items():
        is_required = name in schema.get("required", ())
        default = field.get("default")
        note = "" if default in (None, [], {}, "") else f"; default {_literal(default)}"
        rows.append((f"**`{name}`**" if is_required else f"`{name}`", _type(field) + note))
    return table(("Field", "Type"), rows)


def _type(schema):
    if "$ref" in schema:
        return link(schema["$ref"].rpartition("/")[2])
    if "enum" in schema:
        return ", ".join(map(_literal, schema["enum"]))
    if "anyOf" in schema:
        return " or ".join(sorted(map(_type, schema["anyOf"]), key="null".__eq__))
    if schema.get("items"):
        return f"array of {_type(schema['items'])}"
    if isinstance(schema.get("additionalProperties"), dict):
        return f"object of {_type(schema['additionalProperties'])}"
    return schema.get("format") or schema.get("type", "any JSON")


def _literal(value):
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"
