"""Turning what a person types into a value. The inbox, chat cards and the terminal all use this.

Text that has one sensible reading is read. Anything else raises `Unreadable`, whose message is
shown beside the field.
"""

import json
import operator
import re
import unicodedata
from decimal import Decimal
from typing import Any

from sayso._core.errors import InvalidInput
from sayso._core.model.call import Request
from sayso._core.schemas import Schema, check, options_of, types_of
from sayso._core.values import MAX_DIGITS, Arguments, parse, truncate

from .terminal import is_hidden, visible

_NUMERIC = {"integer", "number"}
_LARGEST_EXACT = 2**53
_PLAIN = re.compile(r"(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?")
_DECIMAL_COMMA = re.compile(r"\d*,\d+")
# Thousands, also as they are grouped in India, and then decimals after another mark.
_GROUPED = re.compile(
    r"(?P<whole>[1-9]\d{0,2}(?P<mark>[,. '_])(\d{3}(?P=mark))*\d{3}|[1-9]\d?(,\d\d)+,\d{3})"
    r"((?!(?P=mark))[.,](?P<decimals>\d*))?"
)
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2}(?P<mark>[.,])\d{3}")
_BOUNDS = {
    "minimum": (operator.ge, "at least"),
    "maximum": (operator.le, "at most"),
    "exclusiveMinimum": (operator.gt, "more than"),
    "exclusiveMaximum": (operator.lt, "less than"),
}


class Unreadable(InvalidInput):
    """Typed text that can't be used. `field` says where on a page it was typed."""

    field: int | str | None = None

    def at(self, field: int | str) -> "Unreadable":
        self.field = field
        return self


def read_argument(request: Request, name: str, text: str) -> Any:
    return _read_member(request, name, text, request.arguments, request.input_schema or {})


def read_payload_member(request: Request, name: str, text: str) -> Any:
    return _read_member(request, name, text, request.payload, request.payload_schema or {})


def read_payload(request: Request, name: str, text: str) -> Any:
    """A whole payload: JSON, or a number as people type it."""
    schema = request.payload_schema or {}
    if is_number(request.payload, types_of(schema, schema)) and not text.startswith('"'):
        return read_value(request, name, text, request.payload, schema, schema)
    return read_json(name, text)


def _read_member(request: Request, name: str, text: str, values: Arguments, root: Schema) -> Any:
    properties = root.get("properties")
    schema = properties.get(name) if isinstance(properties, dict) else None
    return read_value(request, name, text, values.get(name), schema, root)


def read_value(
    request: Request, name: str, text: str, current: Any, schema: Any, root: Schema
) -> Any:
    """Read text as the type of the `current` value, so that `007` stays text in a text field."""
    types = types_of(schema, root)
    takes_number = is_number(current, types)
    if "null" in types and (text == "null" or (takes_number and not text.strip())):
        return None
    if takes_number:
        return _number_for(name, text, current, schema, root, request.origin == "browser")
    if isinstance(current, str) or (current is None and "string" in types):
        return text
    if isinstance(current, bool) or types - {"null"} == {"boolean"}:
        if text.strip().lower() not in ("true", "false"):
            raise Unreadable(f"{name} must be true or false.")
        return text.strip().lower() == "true"
    if current is None and not types and not text.lstrip().startswith(("{", "[", '"')):
        try:
            return read_json(name, text)
        except Unreadable:
            return read_value(request, name, text, 0 if text[:1].isdigit() else "", schema, root)
    return with_decimals(name, read_json(name, text), schema, root)


def with_decimals(name: str, value: Any, schema: Any, root: Schema) -> Any:
    """Check the `Decimal` values inside a list or object.

    They are text, so no schema checks them.
    """
    if isinstance(value, dict):
        known = keyword_of(schema, root, "properties")
        others = keyword_of(schema, root, "additionalProperties")
        return {k: with_decimals(k, v, known.get(k, others), root) for k, v in value.items()}
    if isinstance(value, list):
        items = keyword_of(schema, root, "items")
        return [with_decimals(name, each, items, root) for each in value]
    is_decimal = {"number", "string"} <= types_of(schema, root)
    if is_decimal and isinstance(value, str) and not any(map(str.isalpha, value)):
        return _number_for(name, value, value, schema, root, in_browser=False)
    return value


def keyword_of(schema: Any, root: Schema, keyword: str) -> Schema:
    """The object under a schema's keyword. It is empty if alternatives each have their own."""
    found = [option.get(keyword) for option in options_of(schema, root)]
    usable = [each for each in found if isinstance(each, dict)]
    return usable[0] if len(usable) == 1 else {}


def is_number(current: Any, types: set[str]) -> bool:
    """Whether a field holds a number. A `Decimal` is one, though JSON holds it as text."""
    if isinstance(current, str):
        is_digits = bool(_PLAIN.fullmatch(current.removeprefix("-")))
        if "string" in types:
            return "number" in types and is_digits
        return bool(types & _NUMERIC)  # a masked secret
    if current is None:
        return "number" in types or ("integer" in types and "string" not in types)
    return type(current) in (int, float)


def read_number(name: str, text: str, *, whole: bool = False) -> Decimal:
    """The exact number that a person means by `1,200`, `05`, `.5`, `900.` or `1.200,50`."""
    typed = "".join(map(_plain_character, text)).strip()
    sign, digits = (typed[0], typed[1:]) if typed[:1] in ("-", "+") else ("", typed)
    if len(digits) > MAX_DIGITS // 2:
        raise Unreadable(f"{name} has too many digits. The most is {MAX_DIGITS // 2:,}.")
    if unit := next((each for each in digits if unicodedata.category(each) == "Sc"), None):
        raise Unreadable(
            f"{name} takes the number alone, in the tool's own unit. Leave out the {unit}."
        )
    _refuse_ambiguous(name, sign, digits, whole)
    if _PLAIN.fullmatch(digits):
        number = Decimal(sign + digits)
    elif grouped := _GROUPED.fullmatch(digits):
        units, decimals = re.sub(r"\D", "", grouped["whole"]), grouped["decimals"] or ""
        number = Decimal(f"{sign}{units}.{decimals}")
    elif _DECIMAL_COMMA.fullmatch(digits):
        number = Decimal(sign + digits.replace(",", "."))
    elif whole:
        raise Unreadable(f"{name} must be a whole number, written like 1200.")
    else:
        raise Unreadable(f"{name} must be a number, written like 1200 or 12.5.")
    if whole and number != int(number):
        raise Unreadable(f"{name} must be a whole number, and {truncate(typed, 40)} is not one.")
    return number


def read_json(name: str, text: str) -> Any:
    """A list, an object or any other value that is typed as JSON."""

    def decimal(literal: str) -> None:
        _refuse_ambiguous(name, "", literal.removeprefix("-"), whole=False)

    try:
        json.loads(text, parse_float=decimal, parse_int=lambda digits: read_number(name, digits))
        return parse(text, name)
    except json.JSONDecodeError as error:
        near = truncate(visible(text[max(0, error.pos - 8) : error.pos + 12].strip()), 40)
        raise Unreadable(
            f"{name} can't be read{f' near {near}' if near else ', as it is empty'}. Write it "
            'as JSON: text in "double quotes", and numbers like 1200 or 0.5.'
        ) from None
    except RecursionError:
        raise Unreadable(f"{name} is nested too deeply.") from None
    except InvalidInput as error:
        raise Unreadable(str(error)) from None


def _plain_character(character: str) -> str:
    """The ASCII form of the digits, spaces and signs that phones and spreadsheets produce."""
    if character.isdecimal():
        return str(int(character))
    if character.isspace():
        return " "
    marks = {"\u2212": "-", "\u2019": "'", "\uff0c": ",", "\uff0e": "."}
    return "" if is_hidden(character) else marks.get(character, character)


def _refuse_ambiguous(name: str, sign: str, digits: str, whole: bool) -> None:
    """Raise for a number like `1,200`, whose mark separates thousands or decimals by country.

    Sayso itself writes 1,200 for a whole number and 3.142 for a fraction, so those two are
    accepted.
    """
    if not (found := _THOUSANDS_OR_DECIMALS.fullmatch(digits)):
        return
    if found["mark"] == "," and whole:
        return
    if found["mark"] == "." and not whole and not digits.endswith("0"):
        return
    large = sign + digits.replace(found["mark"], "")
    small = sign + digits.replace(",", ".").rstrip("0").rstrip(".")
    raise Unreadable(
        f"{name} is ambiguous: {sign}{digits} could mean {large} or {small}. "
        "Type the one that you mean."
    )


def _number_for(
    name: str, text: str, current: Any, schema: Any, root: Schema, in_browser: bool
) -> int | float | str:
    types = types_of(schema, root)
    number = read_number(name, text, whole=types & _NUMERIC == {"integer"})
    _check_bounds(name, number, schema, root)
    value: int | float | str
    if {"number", "string"} <= types and type(current) not in (int, float):
        value = str(Decimal(f"{number:f}"))  # the tool's own form, or the claim would ask again
    else:
        value = int(number) if number == int(number) else float(number)
        is_float = in_browser or types & _NUMERIC == {"number"}
        if Decimal(repr(value)) != number or (is_float and abs(value) > _LARGEST_EXACT):
            raise Unreadable(f"{name} has more digits than the tool can keep. Use at most 15.")
    if isinstance(schema, dict):
        definitions = {key: root[key] for key in ("$defs", "definitions") if key in root}
        try:
            check(definitions | schema, value, name)
        except InvalidInput as error:
            if type(error) is InvalidInput:  # a schema that can't stand alone is checked later
                refused = truncate(str(value), 40)
                raise Unreadable(f"The tool does not take {refused} for {name}.") from None
    return value


def _check_bounds(name: str, number: Decimal, schema: Any, root: Schema) -> None:
    """Check the schema's minimum and maximum, which don't apply to a number sent as text."""
    numeric = [each for each in options_of(schema, root) if each.get("type") in tuple(_NUMERIC)]
    for key, (holds, words) in _BOUNDS.items() if len(numeric) == 1 else ():
        bound = numeric[0].get(key)
        if type(bound) in (int, float) and not holds(number, Decimal(repr(bound))):
            raise Unreadable(f"{name} must be {words} {Decimal(repr(bound)).normalize():f}.")
