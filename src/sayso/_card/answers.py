"""Reading a card's form. The browser sends only what was changed, as the text that was typed.

A change of one field is one of these:

- text, for an input
- `{"members": [[index, change], ...]}`, for a group
- `{"rows": [[index, change], ...]}`, for all that a list now holds. The index of a new row is null,
  and so is the change of a row that is as it was.
- `{"clear": true}`, for a group or a list that is set to null

An error names its field by these positions, joined with dots.
"""

from typing import Any

from msgspec import UNSET

from sayso._core.errors import InvalidInput
from sayso._core.model.call import Call, Request
from sayso._core.schemas import broken_rules, options_of
from sayso._core.values import Arguments, normalize, same
from sayso._core.wording.summary import summarize
from sayso._system.terminal import visible
from sayso._system.typed_values import Unreadable, read_json, read_value, with_decimals

from .fields import Field, Form, form_of, json_text
from .rendering import kind_of

Typed = list[Any] | str  # the changes of the form's fields, or the whole form as JSON

_STALE = "The form does not belong to this request. Reload the page."
_RULES = {
    "minLength": "must be at least {} characters long",
    "maxLength": "must be at most {} characters long",
    "minItems": "must have at least {} in its list",
    "maxItems": "must have at most {} in its list",
    "uniqueItems": "can't hold the same thing twice",
    "pattern": "is not written in the form that the tool takes",
    "format": "must be a valid {}",
}


def read_form(request: Request, typed: Typed) -> tuple[Arguments | None, Any]:
    """The edit and the payload."""
    form = form_of(request)
    value = _Reader(request, form).whole(normalize(typed, "The form"))
    if form.subject == "payload":
        return None, value
    return _edits(request.arguments, value), UNSET


def _edits(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in after.items() if k not in before or not same(before[k], v)}


def describe_draft(request: Request, call: Call, typed: Typed) -> dict[str, Any]:
    """What a card shows while it is edited: its new title and its JSON, or what is wrong."""
    try:
        edits, payload = read_form(request, typed)
    except Unreadable as error:
        return {"problem": {"message": str(error), "field": error.field}}
    if edits is None:
        return {"json": json_text(payload)}
    secrets = {k: v for k, v in request.arguments.items() if kind_of(v) == "secret"}
    secrets |= {name: "[secret]" for name in call.definition.secret if name in edits}
    title = summarize(call.definition.summary, call.name, request.arguments | edits | secrets)
    return {"title": visible(title), "json": json_text(request.arguments | edits)}


class _Reader:
    def __init__(self, request: Request, form: Form) -> None:
        self._request = request
        self._form = form

    def whole(self, typed: Typed) -> Any:
        form = self._form
        if isinstance(typed, str):
            try:
                return self._raw(typed)
            except Unreadable as error:
                raise error.at("json") from None
        value = self._group(form.root, typed, "")
        return value["answer"] if form.is_one_value else value

    def _raw(self, text: str) -> Any:
        form = self._form
        value = read_json("The JSON", text)
        if form.subject == "payload":
            return with_decimals("answer", value, form.schema, form.schema)
        before = self._request.arguments
        if not isinstance(value, dict) or before.keys() - value.keys():
            raise Unreadable("The JSON must be an object that keeps every argument.")
        edits = _edits(before, value)
        return before | with_decimals("", edits, form.schema, form.schema)

    def _read(self, field: Field, name: str, change: Any, path: str) -> Any:
        """A field's new value, or UNSET if it was emptied and may be left out."""
        value: Any
        try:
            match field.widget, change:
                case "group" | "list", {"clear": True} if field.is_nullable:
                    return None
                case "group", {"members": list(members)}:
                    value = self._group(field, members, f"{path}.")
                case "list", {"rows": list(rows)}:
                    value = self._list(field, name, rows, f"{path}.")
                case widget, str(text) if widget not in ("group", "list", "fixed"):
                    value = self._input(field, name, text, is_nested="." in path)
                case _:
                    raise InvalidInput(_STALE)
            if value is not UNSET and value is not None:
                self._check(field, name, value)
        except Unreadable as error:
            raise (error.at(path) if error.field is None else error) from None
        return value

    def _group(self, group: Field, members: list[Any], path: str) -> dict[str, Any]:
        changes = dict(_pairs(members, len(group.members)))
        values = {} if group.is_empty else dict(group.value)
        for index, field in enumerate(group.members):
            if index in changes:
                values[field.name] = self._read(field, field.name, changes[index], f"{path}{index}")
            elif group.is_empty:
                values[field.name] = self._untouched(field, field.name, f"{path}{index}")
        return {name: value for name, value in values.items() if value is not UNSET}

    def _list(self, field: Field, name: str, rows: list[Any], path: str) -> list[Any]:
        assert field.blank
        values = []
        for position, (index, change) in enumerate(_pairs(rows, len(field.members))):
            row = field.blank if index is None else field.members[index]
            label, place = f"This row of {name}", f"{path}{position}"
            if change is None:
                values.append(self._untouched(row, label, place))
            else:
                values.append(self._read(row, label, change, place))
        return values

    def _untouched(self, field: Field, name: str, path: str) -> Any:
        if field.value is not UNSET or not field.is_required:
            return field.value
        if field.is_nullable:
            return None
        if field.widget in ("group", "list"):
            return self._read(field, name, {"members": [], "rows": []}, path)
        raise Unreadable(f"{name} is empty. Fill it in.").at(path)

    def _input(self, field: Field, name: str, text: str, *, is_nested: bool) -> Any:
        if text == "" and field.is_nullable:
            return None
        if field.widget in ("line", "lines"):
            return text
        if text == "":
            if is_nested and not field.is_required:
                return UNSET
            raise Unreadable(f"{name} is empty. Fill it in.")
        if field.widget in ("date", "date-time", "time"):
            return text + (":00" if text.count(":") == 1 else "") + field.zone
        root = self._form.schema
        if field.widget in ("number", "secret"):
            current = None if field.is_empty else field.value
            return read_value(self._request, name, text, current, field.schema, root)
        return with_decimals(name, read_json(name, text), field.schema, root)

    def _check(self, field: Field, name: str, value: Any) -> None:
        """Check one field against its own schema, so that the error can stand beside it."""
        root = self._form.schema
        typed = [
            each for each in options_of(field.schema, root) if each.get("type", "null") != "null"
        ]
        schema = typed[0] if len(typed) == 1 and not field.choices else field.schema
        if not isinstance(schema, dict):
            return
        for where, keyword, problem in broken_rules(schema, root, value):
            if not where and keyword in _RULES and keyword in schema:
                raise Unreadable(f"{name} {_RULES[keyword].format(schema[keyword])}.")
            raise Unreadable(f"{name} does not fit the tool's schema: {problem}.")


def _pairs(given: list[Any], count: int) -> list[tuple[int | None, Any]]:
    """Each change with its index. An index may come once, or a list could grow without bounds."""
    pairs: list[tuple[int | None, Any]] = []
    unused = set(range(count))
    for pair in given:
        match pair:
            case [index, change] if index is None or (type(index) is int and index in unused):
                unused.discard(index)
                pairs.append((index, change))
            case _:
                raise InvalidInput(_STALE)
    return pairs
