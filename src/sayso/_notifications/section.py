"""Reading one [[channel]] of the settings file, with errors that name its line."""

import os
import re
from urllib.parse import urlsplit

from sayso._core.errors import InvalidInput
from sayso._system.toml import KeyLines, Place, Table

FOR_PEOPLE = ("approvers", "per_minute")


class Section:
    """One [[channel]]. Errors never repeat a value that could be a secret."""

    tenant: str | None = None

    def __init__(
        self, table: Table, place: Place, lines: KeyLines, inbox: str | None = None
    ) -> None:
        self.table, self._place, self._lines = table, place, lines
        self.inbox = inbox
        self.kind = self.text("type") or ""
        self.name = self.text("name") or self.kind

    def error(self, key: str, problem: str) -> InvalidInput:
        key = key if key in self.table else f"{key}_env"
        return InvalidInput(self._lines.message(self._place, key, problem))

    def missing(self, key: str, example: str) -> InvalidInput:
        return self.error(key, f'this {self.kind} channel needs a line like {key} = "{example}".')

    def text(self, key: str) -> str | None:
        value = self.table.get(key)
        if value is not None and not (isinstance(value, str) and _is_one_line(value)):
            raise self.error(key, f"{key} must be one line of text, in quotes.")
        return value and value.strip()

    def secret(self, key: str) -> str | None:
        """The value of the environment variable that the setting `KEY_env` names."""
        variable = self.text(f"{key}_env")
        if variable is None:
            return None
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable):
            problem = "is the name of an environment variable in capitals, not its value."
            raise self.error(key, f"{key}_env {problem}")
        value = os.environ.get(variable, "").strip()
        if not value:
            raise self.error(key, f"the environment variable {variable} is not set. Set it.")
        if not _is_one_line(value):
            raise self.error(key, f"the environment variable {variable} must hold one line.")
        return value

    def token(self, key: str) -> str | None:
        """A secret that goes into an HTTP header."""
        value = self.secret(key)
        if value and not re.fullmatch("[!-~]+", value):
            raise self.error(key, f"the {key} has a space or an odd character. Copy it again.")
        return value

    def url(self, key: str) -> str | None:
        """A URL from the file, or from the environment because some URLs are secrets."""
        if key in self.table and f"{key}_env" in self.table:
            raise self.error(key, f"give {key} or {key}_env, not both.")
        value = self.text(key) or self.secret(key)
        if value is not None and not is_web_url(value):
            raise self.error(key, f"{key} must be a whole URL, like https://example.com/path.")
        return value

    def flag(self, key: str, *, default: bool) -> bool:
        value = self.table.get(key, default)
        if not isinstance(value, bool):
            raise self.error(key, f"{key} must be true or false, without quotes.")
        return value

    def number(self, key: str, *, default: int, most: int = 65535) -> int:
        value = self.table.get(key, default)
        if type(value) is not int or not 1 <= value <= most:
            raise self.error(key, f"{key} must be a whole number from 1 to {most}, without quotes.")
        return value

    def names(self, key: str) -> tuple[str, ...]:
        if key not in self.table:
            return ()
        value = self.table[key]
        items = value if isinstance(value, list) else [value]
        if not items or not all(isinstance(each, str) and _is_one_line(each) for each in items):
            raise self.error(key, f'{key} must be text or a list of it, like ["a", "b"].')
        return tuple(each.strip() for each in items)


class TenantSection(Section):
    """A tenant's channel. Its secrets are given as values, as it may not read the environment."""

    def __init__(self, table: Table, tenant: str, inbox: str | None) -> None:
        self.tenant = tenant
        super().__init__(table, None, KeyLines("", ""), inbox)

    def error(self, key: str, problem: str) -> InvalidInput:
        return InvalidInput(f"The channel is not valid: {problem}")

    def missing(self, key: str, example: str) -> InvalidInput:
        return self.error(key, f"a {self.kind} channel needs its {key.removesuffix('_env')}.")

    def secret(self, key: str) -> str | None:
        return self.text(key)


def is_web_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(is_whole and re.fullmatch("[!-~]+", text))


def _is_one_line(text: str) -> bool:
    return bool(text.strip()) and text.isprintable()
