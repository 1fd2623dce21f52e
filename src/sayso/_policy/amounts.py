"""Amounts in arguments, as exact decimals."""

from decimal import MAX_PREC, Context, Decimal, InvalidOperation
from typing import Any

from sayso._core.errors import InvalidInput
from sayso._core.values import Arguments, canonical, truncate

from .conditions import Unevaluable

ZERO = Decimal(0)
_EXACT = Context(prec=MAX_PREC)
add, subtract = _EXACT.add, _EXACT.subtract


def field_of(arguments: Arguments, path: str) -> Any:
    """An argument by its name, or a part of one, such as `order.total`."""
    if path in arguments:
        return arguments[path]
    value: Any = arguments
    for name in path.split("."):
        if not isinstance(value, dict) or name not in value:
            raise Unevaluable(f"the argument {path} is missing")
        value = value[name]
    return value


def amount_of(arguments: Arguments, path: str) -> Decimal:
    value = field_of(arguments, path)
    if type(value) not in (int, float):
        raise Unevaluable(f"the argument {path} is not a number: {truncate(canonical(value), 40)}")
    return Decimal(repr(value))


def limit_of(value: object, what: str) -> Decimal:
    try:
        limit = Decimal(str(value))
    except InvalidOperation:
        limit = Decimal("NaN")
    if not limit.is_finite() or limit < 0 or abs(limit.adjusted()) > 100:
        given = str(value) if isinstance(value, Decimal) else repr(value)
        raise InvalidInput(f"{what} must be a number from 0, not {truncate(given, 60)}.")
    return limit


def in_words(amount: Decimal) -> str:
    return truncate(f"{amount.normalize(_EXACT):,f}", 60)
