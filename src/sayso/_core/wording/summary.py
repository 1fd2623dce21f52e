"""The one line that says what a call does."""

import re
import string
from typing import Any

from sayso._core.credentials import masked
from sayso._core.errors import InvalidInput, suggest
from sayso._core.model.call import Call
from sayso._core.values import Arguments, canonical, truncate

_LONGEST = 300
# A template can come from an agent, so it may not read attributes or set a huge field width.
_FIELD = re.compile(r"[^.\[\]]+")
_FORMAT = re.compile(r"[+ ]?[,_]?(\.\d{1,2})?[dfeg%]?")


def summarize(template: str | None, name: str, arguments: Arguments) -> str:
    arguments = masked(arguments)  # a summary goes to logs and notices, and outlives its call
    if template is None:
        listed = ", ".join(f"{key}={_brief(value)}" for key, value in arguments.items())
        return truncate(f"{name}({listed})", _LONGEST)
    text = "".join(
        literal + ("" if field is None else _fill(field, form or "", arguments))
        for literal, field, form, _ in string.Formatter().parse(template)
    )
    return truncate(text, _LONGEST)


def check_template(template: str, names: list[str] | None) -> None:
    """Refuse a template that is malformed or, where `names` are known, names something else."""
    try:
        fields = [field for _, field, _, _ in string.Formatter().parse(template)]
    except ValueError as error:
        raise InvalidInput(f"summary: {error}. Write {{{{ or }}}} for a plain brace.") from None
    for field in fields:
        if field is not None and names is not None:
            argument = next(iter(_FIELD.findall(field)), "")
            if argument not in names:
                raise InvalidInput(
                    f"summary: there is no argument {argument!r}. {suggest(argument, names)}"
                )


def _fill(field: str, form: str, arguments: Arguments) -> str:
    value: Any = arguments
    try:
        for step in _FIELD.findall(field):
            value = value[int(step)] if isinstance(value, list) else value[step]
    except (LookupError, TypeError, ValueError):
        return f"{{{field}}}"
    if form and type(value) in (int, float) and _FORMAT.fullmatch(form):
        try:
            return format(value, form)
        except (ValueError, OverflowError):
            pass
    return truncate(value if isinstance(value, str) else canonical(value), 120)


def _brief(value: Any) -> str:
    text = str(value) if type(value) is int else canonical(value)
    return text if len(text) <= 60 else f"{text[:59]}…"


def summary_of(call: Call) -> str:
    return summarize(call.definition.summary, call.name, call.arguments)
