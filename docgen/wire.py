"""The TypeScript client's wire types, from the OpenAPI document."""

import json
import re

from .routes import openapi

# The bodies and replies that the client uses. The schemas that they refer to come with them.
_USED = "NewCall ClaimBody AskBody FinishBody DecisionBody CallView Inputs ErrorReply".split()  # noqa: SIM905
_SIMPLE = {"integer": "number", "number": "number", "string": "string", "boolean": "boolean"}


def blocks():
    schemas = openapi()["components"]["schemas"]
    names = list(_USED)
    for name in names:  # the list grows as references are found
        found = re.findall(r"#/components/schemas/(\w+)", json.dumps(schemas[name]))
        names += [each for each in dict.fromkeys(found) if each not in names]
    for name in sorted(names):
        yield f"{_comment(schemas[name])}export type {name} = {_type(schemas[name])};"


def _comment(schema, indent=""):
    text = " ".join(schema.get("description", "").split())
    return f"{indent}/** {text} */\n" if text else ""


def _type(schema):
    if "$ref" in schema:
        return schema["$ref"].rpartition("/")[2]
    if "enum" in schema:
        return " | ".join(map(json.dumps, schema["enum"]))
    if "anyOf" in schema:
        return " | ".join(dict.fromkeys(map(_type, schema["anyOf"])))
    match schema.get("type"):
        case None:
            return "unknown"
        case "null":
            return "null"
        case "array" if "prefixItems" in schema:
            return f"[{', '.join(map(_type, schema['prefixItems']))}]"
        case "array":
            return f"Array<{_type(schema.get('items', {}))}>"
        case "object" if "properties" in schema:
            return "{\n" + "".join(_fields(schema)) + "}"
        case "object":
            return f"Record<string, {_type(schema.get('additionalProperties', {}))}>"
        case simple:
            return _SIMPLE[simple]


def _fields(schema):
    for name, field in schema["properties"].items():
        mark = "" if name in schema.get("required", ()) else "?"
        yield f"{_comment(field, '  ')}  {name}{mark}: {_type(field)};\n"
