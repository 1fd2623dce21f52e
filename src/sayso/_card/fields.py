"""A request's form: a tree of fields, drawn from its JSON Schema and its values."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from msgspec import UNSET

from sayso._core.model.call import Request
from sayso._core.schemas import Schema, choices_of, options_of, shape_of, types_of
from sayso._system.terminal import visible
from sayso._system.typed_values import is_number, keyword_of

from .rendering import LONGEST_SHOWN, as_json, has_hidden, in_plain_words, kind_of

Moment = Literal["date", "date-time", "time"]
Input = Literal["line", "lines", "secret", "number", "choice", "switch", "json"]
Widget = Input | Moment | Literal["group", "list", "fixed"]

_DEEPEST = 8
_MOST_BLANK_GROUPS = 500  # a schema that refers to itself could otherwise yield millions
_CLOCK = r"\d\d:\d\d(?::\d\d)?"
_ZONE = r"(Z|[+-]\d\d:\d\d|)"
_MOMENTS: dict[Moment, re.Pattern[str]] = {
    "date": re.compile(r"(\d{4}-\d\d-\d\d)()"),
    "date-time": re.compile(rf"(\d{{4}}-\d\d-\d\dT{_CLOCK}){_ZONE}"),
    "time": re.compile(f"({_CLOCK}){_ZONE}"),
}
_AMOUNT = re.compile(r"([$€£¥₹]) ?(\d[\d,]*(?:\.\d+)?)")


@dataclass
class Field:
    name: str
    value: Any  # UNSET if there is none, and the schema gives no default
    schema: Any
    widget: Widget = "json"
    text: str = ""  # what the input starts with
    is_required: bool = False
    is_nullable: bool = False
    hint: str = ""
    currency: str = ""
    zone: str = ""  # a time's offset, which an edit keeps
    choices: list[tuple[str, str]] = field(default_factory=list)  # each as JSON, and as a label
    members: list["Field"] = field(default_factory=list)  # of a group, or the rows of a list
    blank: "Field | None" = None  # a list's new row

    @property
    def is_empty(self) -> bool:
        return self.value is UNSET or self.value is None

    def for_browser(self) -> dict[str, Any]:
        described = {
            "name": visible(self.name),
            "widget": self.widget,
            "text": self.text,
            "required": self.is_required,
            "nullable": self.is_nullable,
            "empty": self.is_empty,
            "hint": visible(self.hint),
            "currency": self.currency,
            "zone": self.zone,
            "choices": self.choices,
            "members": [each.for_browser() for each in self.members],
            "blank": self.blank and self.blank.for_browser(),
        }
        return {key: value for key, value in described.items() if value}


class Form(NamedTuple):
    subject: Literal["arguments", "payload"]
    root: Field  # a group, whose members are the form's fields
    schema: Schema
    is_one_value: bool = False  # a payload that is not an object with known members

    def for_browser(self) -> str:
        return json.dumps([each.for_browser() for each in self.root.members])


def form_of(request: Request) -> Form:
    """The payload's form where the tool asks for one, and otherwise the arguments'."""
    if request.payload_schema is None:
        schema = request.input_schema or {}
        root = Field("The arguments", request.arguments, schema, "group")
        if request.editable:
            root.members = _Drawer(schema, request.summary).members(root, schema, ())
        return Form("arguments", root, schema)
    schema = request.payload_schema
    given = request.payload if request.has_default else UNSET
    answer = _Drawer(schema, "").draw("answer", given, schema, (), is_required=True)
    if answer.widget == "group":
        return Form("payload", answer, schema)
    whole = UNSET if given is UNSET else {"answer": given}
    root = Field("answer", whole, {}, "group", members=[answer])
    return Form("payload", root, schema, is_one_value=True)


def _option_for(value: Any, schema: Any, root: Schema) -> Schema | None:
    """The one alternative of a schema that describes this object, if that can be told."""
    options = [each for each in options_of(schema, root) if type(each.get("properties")) is dict]
    if len(options) > 1 and isinstance(value, dict):
        options = [each for each in options if _describes(each["properties"], value, root)]
    return options[0] if len(options) == 1 else None


def _describes(properties: Schema, value: dict[str, Any], root: Schema) -> bool:
    return all(
        name in properties and member in (choices_of(properties[name], root) or [member])
        for name, member in value.items()
    )


class _Drawer:
    def __init__(self, root: Schema, summary: str) -> None:
        self._root = root
        self._blank_groups = 0
        # A schema can't name a currency, but a title such as "Refund $250" does.
        self._currencies = {
            _digits(amount.replace(",", "")): sign for sign, amount in _AMOUNT.findall(summary)
        }

    def draw(
        self, name: str, value: Any, schema: Any, above: tuple[int, ...], *, is_required: bool
    ) -> Field:
        """One field. `above` identifies the schemas of the groups and lists that hold it."""
        types = types_of(schema, self._root)
        if value is UNSET and isinstance(schema, dict):
            value = schema.get("default", UNSET)
        drawn = Field(name, value, schema, is_required=is_required, is_nullable="null" in types)
        drawn.hint = str(schema.get("description") or "")[:300] if type(schema) is dict else ""
        types -= {"null"}
        if kind_of(value) == "secret":
            drawn.widget = "secret"
        elif isinstance(value, str) and len(value) > LONGEST_SHOWN:
            drawn.widget = "fixed"
        elif choices := choices_of(schema, self._root):
            self._choice(drawn, choices)
        elif isinstance(value, bool) or (drawn.is_empty and types == {"boolean"}):
            self._switch(drawn)
        elif isinstance(value, dict) or (drawn.is_empty and types == {"object"}):
            self._group(drawn, above)
        elif isinstance(value, list) or (drawn.is_empty and types == {"array"}):
            self._list(drawn, above)
        elif is_number(None if drawn.is_empty else value, types):
            drawn.widget, drawn.text = "number", "" if drawn.is_empty else str(value)
            drawn.currency = "" if above else self._currencies.get(_digits(drawn.text), "")
        elif isinstance(value, str) or (drawn.is_empty and "string" in types):
            self._text(drawn)
        if drawn.widget == "json" and value is not UNSET:
            drawn.text = json_text(value)
        return drawn

    def members(self, group: Field, option: Schema, above: tuple[int, ...]) -> list[Field]:
        values = {} if group.is_empty else group.value
        known, required = option.get("properties"), option.get("required")
        known = known if isinstance(known, dict) else {}
        others = keyword_of(group.schema, self._root, "additionalProperties")
        return [
            self.draw(
                name,
                values.get(name, UNSET),
                known.get(name, others),
                above,
                is_required=isinstance(required, list) and name in required,
            )
            for name in dict.fromkeys([*values, *known])
        ]

    def _choice(self, drawn: Field, choices: list[Any]) -> None:
        options = [*choices, None] if drawn.is_nullable else [*choices]
        if drawn.value is not UNSET:
            options.append(drawn.value)
            drawn.text = visible(as_json(drawn.value, None))
        labels = {visible(as_json(each, None)): visible(in_plain_words(each)) for each in options}
        drawn.widget, drawn.choices = "choice", list(labels.items())

    def _switch(self, drawn: Field) -> None:
        if drawn.is_nullable or drawn.is_empty:  # a switch has no third position
            self._choice(drawn, [True, False])
        else:
            drawn.widget, drawn.text = "switch", as_json(drawn.value)

    def _text(self, drawn: Field) -> None:
        text = "" if drawn.is_empty else drawn.value
        formats = [each.get("format") for each in options_of(drawn.schema, self._root)]
        for widget, pattern in _MOMENTS.items():
            if widget in formats and (drawn.is_empty or pattern.fullmatch(text)):
                found = pattern.fullmatch(text)
                new = ("", "Z" if widget == "date-time" else "")
                drawn.widget, (drawn.text, drawn.zone) = widget, found.groups() if found else new
                return
        if not has_hidden(text):  # an input would hide those, so such text is edited as JSON
            drawn.widget = "lines" if "\n" in text or len(text) > 80 else "line"
            drawn.text = text

    def _group(self, drawn: Field, above: tuple[int, ...]) -> None:
        option = _option_for(drawn.value, drawn.schema, self._root) or {}
        if drawn.is_empty:
            self._blank_groups += 1
            if above.count(id(option)) > 1 or self._blank_groups > _MOST_BLANK_GROUPS:
                return
        if len(above) < _DEEPEST:
            drawn.members = self.members(drawn, option, (*above, id(option)))
            drawn.widget = "group" if drawn.members else "json"

    def _list(self, drawn: Field, above: tuple[int, ...]) -> None:
        rows = [] if drawn.is_empty else drawn.value
        items = keyword_of(drawn.schema, self._root, "items")
        is_tuple = any("prefixItems" in each for each in options_of(drawn.schema, self._root))
        if is_tuple or len(above) >= _DEEPEST or not (items or rows):
            return
        above = (*above, id(items))
        # With no schema, a new row takes the shape of the first.
        drawn.blank = self.draw("", UNSET, items or shape_of(rows[0]), above, is_required=True)
        drawn.members = [self.draw("", each, items, above, is_required=True) for each in rows]
        drawn.widget = "list"


def json_text(value: Any) -> str:
    """JSON to edit, with invisible characters escaped."""
    return "\n".join(map(visible, as_json(value).split("\n")))


def _digits(number: str) -> str:
    return number.rstrip("0").rstrip(".") if "." in number else number
