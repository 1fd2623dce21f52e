"""Reading a PostgreSQL URL, including SQLAlchemy's forms and Sayso's own `schema` parameter."""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote

from sayso._core.errors import InvalidInput


class Address(NamedTuple):
    url: str  # as libpq takes it
    schema: str | None


def address_of(url: str) -> Address:
    base, _, query = re.sub(r"^(\w+)\+\w+://", r"\1://", url).partition("?")
    given = [each for each in query.split("&") if each]
    if "+asyncpg://" in url:  # its name for libpq's `sslmode`
        given = [re.sub("^ssl=", "sslmode=", each) for each in given]
    schema, options = _take(given, "schema"), _take(given, "options")
    if schema is not None:
        if not re.fullmatch("[a-z_][a-z0-9_]{0,62}", schema):
            raise InvalidInput("A URL's schema is a name of lower-case letters, digits and _.")
        options = f"{options or ''} -csearch_path={schema}".strip()
    if options:
        given.append(f"options={quote(options, safe='')}")
    return Address(f"{base}?{'&'.join(given)}" if given else base, schema)


def _take(parameters: list[str], name: str) -> str | None:
    """Remove a parameter from the list, and return its value."""
    found = [each for each in parameters if each.startswith(f"{name}=")]
    parameters[:] = [each for each in parameters if each not in found]
    return unquote(found[-1].partition("=")[2]) if found else None
