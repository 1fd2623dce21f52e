"""JSON values: what Sayso accepts, their canonical text, and hashes of that text."""

import functools
import hashlib
import json
import math
import re
from typing import Any, NoReturn

from .errors import InvalidInput

MAX_BYTES = 4 * 1024 * 1024
MAX_DEPTH = 64
MAX_DIGITS = 4000  # Python refuses to print much longer integers
MAX_LABEL = 512
MAX_TEXT = 4000
RESULT_TOO_LARGE = f"it is over the limit of {MAX_BYTES >> 20} MB"

Arguments = dict[str, Any]

_MOST_BYTES_EACH = 25  # bytes of canonical text for each unit that `normalize` counts
_INTEGER_BOUND = 10**MAX_DIGITS
_encode = json.JSONEncoder(
    sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False
).encode


class NotJSON(InvalidInput):
    """A Python object that has no JSON form of its own."""


def canonical(value: Any) -> str:
    """The canonical JSON text of a normalized value. Equal values have equal text."""
    return _encode(value)


def hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def digest(value: Any) -> str:
    """The SHA-256 of a value's canonical text, in hex."""
    return hash_text(canonical(value))


def same(left: Any, right: Any) -> bool:
    """Whether two values are equal as JSON. Unlike in Python, `true` does not equal `1`."""
    return canonical(left) == canonical(right)


def changed_names(before: Arguments, after: Arguments) -> list[str]:
    return [
        name
        for name in sorted(before.keys() | after.keys())
        if name not in before or name not in after or not same(before[name], after[name])
    ]


def deep_copy(value: Any) -> Any:
    """A deep copy of a value that `normalize` returned."""
    if type(value) is dict:
        return {name: deep_copy(member) for name, member in value.items()}
    return list(map(deep_copy, value)) if type(value) is list else value


def normalize(value: Any, what: str, limit: int = MAX_BYTES) -> Any:
    """Check that a value is JSON within the limits, and return a copy with `8.0` as `8`.

    `what` names the value in errors.
    """
    start = room = limit + 2  # the list that the value is put in below counts as two

    def copy(item: Any, depth: int) -> Any:
        nonlocal room
        is_object = isinstance(item, dict)
        if not (is_object or isinstance(item, list)):
            return _scalar(item)
        if depth >= MAX_DEPTH:
            raise _Flaw(f"is nested deeper than {MAX_DEPTH} levels. Flatten it.")
        # Count the size while copying, so that a huge value is refused before it is fully read.
        room -= len(item) + 1
        if room < 0:
            raise too_large(what, limit)
        copied = dict(item) if is_object else list(item)
        for step, member in item.items() if is_object else enumerate(item):
            if is_object:
                if type(step) is not str:
                    raise _Flaw("has a key that is not a string.", NotJSON)
                room -= len(step if step.isascii() else _scalar(step)) + 1
            kind = type(member)
            if kind is str:
                room -= len(member)
                if member.isascii():
                    continue
            elif kind is bool or member is None:
                continue
            elif kind is int:
                room -= (bits := member.bit_length()) // 4
                if bits < 64:
                    continue
            try:
                copied[step] = copy(member, depth + 1)
            except _Flaw as flaw:
                flaw.path.insert(0, step)
                raise
        return copied

    try:
        [result] = copy([value], -1)
    except _Flaw as flaw:
        where = "".join(f"[{truncate(repr(step), 40)}]" for step in flaw.path[1:9])
        raise flaw.error(f"{what}{where}: {flaw}") from None
    may_be_over = (start - room) * _MOST_BYTES_EACH > limit
    if room < 0 or (may_be_over and len(canonical(result).encode()) > limit):
        raise too_large(what, limit)
    return result


def too_large(what: str, limit: int) -> InvalidInput:
    size = f"{limit >> 20} MB" if limit >> 20 else f"{limit >> 10} kB"
    return InvalidInput(f"{what}: over the limit of {size}. Pass a reference to large data.")


class _Flaw(Exception):
    """What is wrong with a part of a value. Each level that it passes adds to `path`."""

    def __init__(self, problem: str, error: type[InvalidInput] = InvalidInput) -> None:
        super().__init__(problem)
        self.error = error
        self.path: list[object] = []


def _scalar(item: Any) -> Any:
    kind = type(item)
    if kind is float:
        if not math.isfinite(item):
            raise _Flaw(f"is {item}, which JSON can't hold. Send a finite number.")
        return int(item) if item.is_integer() and abs(item) < 1e21 else item
    if kind is str and not _is_unicode(item):
        raise _Flaw("holds half a surrogate pair. Send valid Unicode.")
    if kind is int and abs(item) >= _INTEGER_BOUND:
        raise _Flaw(f"has over {MAX_DIGITS} digits. Send it as a string.")
    if kind not in (str, int):
        raise _Flaw(f"is a {kind.__name__}, which is not JSON.", NotJSON)
    return item


def normalize_arguments(value: Any, what: str = "arguments") -> Arguments:
    if not isinstance(value, dict):
        raise InvalidInput(f"{what}: must be a JSON object, not {type(value).__name__}.")
    arguments: Arguments = normalize(value, what)
    return arguments


def parse(text: str | bytes, what: str, *, exact: bool = True) -> Any:
    """Read JSON, refusing what two parsers could read differently.

    With `exact`, that includes decimals which a float would round.
    """
    try:
        return _strict_decoder(what, exact).decode(
            text.decode() if isinstance(text, bytes) else text
        )
    except InvalidInput:
        raise
    except RecursionError:
        raise InvalidInput(f"{what}: nested deeper than {MAX_DEPTH} levels. Flatten it.") from None
    except ValueError as error:
        has_mark = text[:1] == "\ufeff" or text[:3] == b"\xef\xbb\xbf"
        problem = "it starts with a byte order mark" if has_mark else error
        raise InvalidInput(f"{what}: not valid JSON ({problem}).") from None


@functools.lru_cache(maxsize=16)
def _strict_decoder(what: str, exact: bool) -> json.JSONDecoder:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members = dict(pairs)
        if len(members) < len(pairs):
            seen: set[str] = set()
            for key, _ in pairs:
                if key in seen:
                    raise InvalidInput(
                        f"{what}: the key {truncate(repr(key), 60)} appears twice. Send it once."
                    )
                seen.add(key)
        return members

    def constant(name: str) -> NoReturn:
        raise InvalidInput(f"{what}: {name} is not JSON. Send a finite number.")

    def decimal(literal: str) -> float:
        number = float(literal)
        if not _is_exact(literal, number):
            raise InvalidInput(
                f"{what}: the number {truncate(literal, 40)} would be rounded. Send it as a string."
            )
        return number

    return json.JSONDecoder(
        object_pairs_hook=unique, parse_constant=constant, parse_float=decimal if exact else float
    )


def _is_exact(literal: str, number: float) -> bool:
    """Whether the float keeps every digit of the literal that it was read from."""
    from decimal import Decimal

    if not math.isfinite(number):
        return False
    if number == 0:
        return not literal.lower().partition("e")[0].strip("-0.")
    # A float is printed either in its shortest form or with 17 digits.
    return Decimal(literal) in (Decimal(repr(number)), Decimal(f"{number:.17g}"))


def _is_unicode(text: str) -> bool:
    if text.isascii():
        return True
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def check_name(value: object, what: str) -> str:
    """Return a name, key or id, or raise `InvalidInput` if it is empty, long or not text."""
    if not isinstance(value, str) or not value.strip():
        raise InvalidInput(f"{what} must be a non-empty string, not {truncate(repr(value), 60)}.")
    if len(value) > MAX_LABEL or "\0" in value or not _is_unicode(value):
        raise InvalidInput(f"{what} must be valid text of at most {MAX_LABEL} characters, no NUL.")
    return value


def check_tenant(value: object) -> str:
    """Return a tenant's name, or raise `InvalidInput`. Names are compared exactly."""
    name = check_name(value, "tenant")
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.@:+-]{0,99}", name):
        raise InvalidInput(
            f"A tenant's name is up to 100 letters, digits and _.@:+-, and starts with a letter or "
            f"digit. {truncate(name, 60)!r} is not one."
        )
    return name


def in_tenant(tenant: str | None, text: str) -> str:
    """Text to hash that differs for each tenant. With no tenant it is unchanged."""
    return f"\0{tenant}\0{text}" if tenant else text


def check_text(value: object, what: str) -> str | None:
    """Return optional free text, such as a reason, or raise `InvalidInput` if it is unusable."""
    if value is None or value == "":
        return None
    if not isinstance(value, str) or len(value) > MAX_TEXT or not _is_unicode(value):
        raise InvalidInput(f"{what} must be valid text of at most {MAX_TEXT} characters.")
    return value


def truncate(text: str, limit: int = MAX_TEXT) -> str:
    """Cut text to `limit` characters, say how many were cut, and make it storable."""
    if len(text) > limit:
        text = f"{text[:limit]}… [{len(text) - limit:,} more characters]"
    return storable(text)


def storable(text: str) -> str:
    """Escape any half of a surrogate pair, which UTF-8 can't encode, in the way that JSON does."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
