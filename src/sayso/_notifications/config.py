"""From channels.toml to channels, or to an error that names the line and the fix."""

import codecs
import importlib
import os
import re
import tomllib
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from sayso._core.errors import InvalidInput, suggest
from sayso._system.settings import config_folder, env, public_url

from .channels.base import Channel

_KINDS = {
    "apprise": "apprise:Apprise",
    "mail": "mail:Mail",
    "ntfy": "ntfy:Ntfy",
    "push": "push:Push",
    "slack": "slack.channel:Slack",
    "webhook": "webhook:Webhook",
}
_COMMON = ("type", "name", "enabled", "tools", "agents", "private")
FOR_PEOPLE = ("approvers", "per_minute")


def settings_path(path: str | os.PathLike[str] | None = None) -> tuple[Path, bool]:
    """The file, and whether someone named it. Never the working folder's: an agent writes there."""
    chosen = path if path is not None else env("SAYSO_CHANNELS")
    if chosen is None:
        return config_folder() / "channels.toml", False
    return Path(chosen).expanduser().absolute(), True


def load_channels(
    path: str | os.PathLike[str] | None = None, inbox: str | None = None
) -> list[Channel]:
    file, is_named = settings_path(path)
    try:
        content = file.read_bytes()
    except OSError as error:
        if is_named or not isinstance(error, FileNotFoundError):
            raise InvalidInput(f"{file}: can't be read: {error.strerror}.") from None
        content = b""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"{file}, line {line}: not UTF-8. Save it as UTF-8.") from None
    return parse_channels(re.sub("\r\n?", "\n", text), str(file), inbox)


def parse_channels(text: str, source: str, inbox: str | None = None) -> list[Channel]:
    try:
        document = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        is_curly = re.search("[\u2018\u2019\u201c\u201d]", text)
        hint = ' Replace curly quotes with straight ones (").' if is_curly else ""
        raise InvalidInput(f"{source}: not valid TOML: {error}.{hint}") from None
    lines = _Lines(text, source)
    tables = document.pop("channel", [])
    if not isinstance(tables, list) or not all(isinstance(each, dict) for each in tables):
        raise lines.error(-1, "channel", "start each channel with [[channel]], in double brackets.")
    for key in document.keys() - {"public_url"}:
        hint = 'Each channel starts with [[channel]] and a line such as type = "slack".'
        raise lines.error(-1, key, f"unknown key {key!r}. {hint}")
    inbox = Section(document, -1, lines).url("public_url") or inbox or public_url()
    if not any(table.get("type") == "push" for table in tables):
        tables.append({"type": "push"})  # it needs no settings, so it is on unless turned off
    channels: dict[str, Channel] = {}
    for index, table in enumerate(tables):
        section = Section(table, index, lines, inbox and inbox.rstrip("/"))
        if channel := section.build():
            if channel.name in channels:
                problem = f"two channels are called {channel.name!r}. Give each its own name."
                raise section.error("name", problem)
            channels[channel.name] = channel
    return list(channels.values())


class _Lines:
    """The line of each key, by channel. `tomllib` keeps no positions."""

    def __init__(self, text: str, source: str) -> None:
        self._source = source
        self._numbers: dict[tuple[int, str | None], int] = {}
        index = -1
        for number, line in enumerate(text.split("\n"), 1):
            if re.match(r"\s*\[\[\s*channel\s*\]\]", line):
                index += 1
                self._numbers[index, None] = number
            elif found := re.match(r"""\s*(\[*)\s*["']?([\w-]+)""", line):
                self._numbers.setdefault((-1 if found[1] else index, found[2]), number)

    def error(self, index: int, key: str | None, problem: str) -> InvalidInput:
        number = self._numbers.get((index, key)) or self._numbers.get((index, None), 1)
        return InvalidInput(f"{self._source}, line {number}: {problem}")


class Section:
    """One [[channel]]. Errors never repeat a value that could be a secret."""

    def __init__(
        self, table: dict[str, Any], index: int, lines: _Lines, inbox: str | None = None
    ) -> None:
        self._table, self._index, self._lines = table, index, lines
        self.inbox = inbox
        self.kind = self.text("type") or ""
        self.name = self.text("name") or self.kind

    def build(self) -> Channel | None:
        if self.kind not in _KINDS:
            problem = f"unknown type {self.kind!r}" if self.kind else "this channel needs a type"
            raise self.error("type", f"{problem}. {suggest(self.kind.lower(), _KINDS)}")
        if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,39}", self.name, re.ASCII):
            raise self.error("name", "a name is up to 40 letters, digits, - and _.")
        module, _, name = _KINDS[self.kind].partition(":")
        kind: type[Channel] = getattr(
            importlib.import_module(f"{__package__}.channels.{module}"), name
        )
        known = (*_COMMON, *kind.KEYS)
        for key in self._table:
            if key in known:
                continue
            hint = suggest(key.lower(), known)
            if f"{key}_env" in known:
                hint = f'Put it in an environment variable, and write {key}_env = "ITS_NAME".'
            elif key == "public_url":
                hint = "Move it above the first [[channel]]."
            raise self.error(key, f"a {self.kind} channel has no key {key!r}. {hint}")
        return kind(self) if self.flag("enabled", default=True) else None

    def error(self, key: str, problem: str) -> InvalidInput:
        key = key if key in self._table else f"{key}_env"
        return self._lines.error(self._index, key, problem)

    def missing(self, key: str, example: str) -> InvalidInput:
        return self.error(key, f'this {self.kind} channel needs a line like {key} = "{example}".')

    def text(self, key: str) -> str | None:
        value = self._table.get(key)
        if value is not None and not (isinstance(value, str) and _is_one_line(value)):
            raise self.error(key, f"{key} must be one line of text, in quotes.")
        return value and value.strip()

    def secret(self, key: str) -> str | None:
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
        """Given in the file or, since some URLs are secrets, in the environment."""
        if key in self._table and f"{key}_env" in self._table:
            raise self.error(key, f"give {key} or {key}_env, not both.")
        value = self.text(key) or self.secret(key)
        if value is not None and not is_web_url(value):
            raise self.error(key, f"{key} must be a whole URL, like https://example.com/path.")
        return value

    def flag(self, key: str, *, default: bool) -> bool:
        value = self._table.get(key, default)
        if not isinstance(value, bool):
            raise self.error(key, f"{key} must be true or false, without quotes.")
        return value

    def number(self, key: str, *, default: int, most: int = 65535) -> int:
        value = self._table.get(key, default)
        if type(value) is not int or not 1 <= value <= most:
            raise self.error(key, f"{key} must be a whole number from 1 to {most}, without quotes.")
        return value

    def names(self, key: str) -> tuple[str, ...]:
        if key not in self._table:
            return ()
        value = self._table[key]
        items = value if isinstance(value, list) else [value]
        if not items or not all(isinstance(each, str) and _is_one_line(each) for each in items):
            raise self.error(key, f'{key} must be text or a list of it, like ["a", "b"].')
        return tuple(each.strip() for each in items)


def is_web_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(is_whole and re.fullmatch("[!-~]+", text))


def _is_one_line(text: str) -> bool:
    return bool(text.strip()) and text.isprintable()
