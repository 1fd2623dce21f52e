"""A request's form, from its JSON Schema. The browser sends text, which is read here."""

from typing import Any, Literal, NamedTuple

from msgspec import UNSET

from sayso._core.errors import InvalidInput
from sayso._core.model.call import Request
from sayso._core.schemas import Schema, choices_of, types_of
from sayso._core.values import Arguments
from sayso._system.terminal import visible
from sayso._system.typed_values import (
    Unreadable,
    is_number,
    read_argument,
    read_json,
    read_payload,
    read_payload_member,
)

from .rendering import LONGEST_SHOWN, as_json, has_hidden, kind_of

Widget = Literal["line", "lines", "secret", "number", "choice", "json"]


class Field(NamedTuple):
    name: str
    widget: Widget
    text: str  # the initial text
    is_required: bool = False
    is_nullable: bool = False
    choices: tuple[tuple[str, str], ...] = ()  # each as JSON, and as a label
    hint: str = ""


class Form(NamedTuple):
    subject: Literal["arguments", "payload"]
    fields: list[Field]
    is_one_value: bool = False  # a payload that is not an object with known members


def form_of(request: Request) -> Form:
    """The payload's form where the tool asks for one, and otherwise the arguments'."""
    schema = request.payload_schema
    if schema is None:
        fields = _fields(request.arguments, request.input_schema or {}) if request.editable else []
        return Form("arguments", [field for field in fields if len(field.text) <= LONGEST_SHOWN])
    if schema.get("properties") and isinstance(request.payload, dict):
        return Form("payload", _fields(request.payload, schema))
    whole = {"answer": request.payload} if request.has_default else {}
    return Form("payload", [_field("answer", whole, schema, schema, True)], is_one_value=True)


def read_form(request: Request, typed: dict[int, str]) -> tuple[Arguments | None, Any]:
    """The edit and the payload, from the text of the fields that were changed."""
    form = form_of(request)
    if not all(0 <= index < len(form.fields) for index in typed):
        raise InvalidInput("The form does not belong to this request. Reload the page.")
    values = {}
    for index, text in typed.items():
        try:
            values[form.fields[index].name] = _value(request, form, form.fields[index], text)
        except Unreadable as error:
            raise error.at(index) from None
    if form.subject == "arguments":
        return values, UNSET
    return None, values.get("answer", UNSET) if form.is_one_value else request.payload | values


def _fields(values: Arguments, schema: Schema) -> list[Field]:
    properties, required = schema.get("properties"), schema.get("required")
    properties = properties if isinstance(properties, dict) else {}
    required = required if isinstance(required, list) else []
    return [
        _field(name, values, properties.get(name), schema, name in required)
        for name in dict.fromkeys([*values, *properties])
    ]


def _field(name: str, values: Arguments, schema: Any, root: Schema, is_required: bool) -> Field:
    types, value = types_of(schema, root), values.get(name)
    hint = schema.get("description") if isinstance(schema, dict) else None
    field = Field(name, "json", "", is_required, "null" in types, hint=str(hint or "")[:300])
    written = as_json(value, None) if name in values else ""
    choices = choices_of(schema, root)
    if not choices and (types - {"null"} == {"boolean"} or (not types and isinstance(value, bool))):
        choices = [True, False]
    if choices:
        options = [*choices, None] if field.is_nullable else [*choices]
        options += [value] if name in values else []
        labels = {
            visible(as_json(o, None)): o if isinstance(o, str) else as_json(o, None)
            for o in options
        }
        return field._replace(widget="choice", text=visible(written), choices=tuple(labels.items()))
    if kind_of(value) == "secret":
        return field._replace(widget="secret")
    if is_number(value, types):
        text = "" if value is None else value if isinstance(value, str) else written
        return field._replace(widget="number", text=text)
    if isinstance(value, str) or (value is None and "string" in types):
        text = value or ""
        if not has_hidden(text):  # an input would hide those, so such text is edited as JSON
            is_long = "\n" in text or "\t" in text or len(text) > 80
            return field._replace(widget="lines" if is_long else "line", text=text)
    lines = as_json(value).split("\n") if name in values else []
    return field._replace(text="\n".join(map(visible, lines)))


def _value(request: Request, form: Form, field: Field, text: str) -> Any:
    if text == "" and field.is_nullable:
        return None
    if field.widget in ("line", "lines"):
        return text
    is_quoted = field.widget == "json" and not text.lstrip().startswith(("{", "["))
    if field.widget == "choice" or is_quoted:
        return read_json(field.name, text)
    if form.is_one_value:
        return read_payload(request, field.name, text)
    read = read_argument if form.subject == "arguments" else read_payload_member
    return read(request, field.name, text)


def bulk_obstacle(request: Request) -> str | None:
    """Why a request can't be approved together with others."""
    if request.payload_schema is not None:
        return "it asks for an answer of your own, so approve it on its card"
    return None
