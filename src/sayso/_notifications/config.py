"""From channels.toml to channels, or to an error that names the line and the fix."""

import codecs
import importlib
import os
import re
import tomllib
from pathlib import Path

from sayso._core.errors import InvalidInput, suggest
from sayso._system.settings import config_folder, env, public_url

from .base import Channel
from .section import KeyLines, Section

_KINDS = {
    "apprise": "apprise:Apprise",
    "mail": "mail:Mail",
    "ntfy": "ntfy:Ntfy",
    "push": "push:Push",
    "slack": "slack.channel:Slack",
    "webhook": "webhook:Webhook",
}
_COMMON = ("type", "name", "enabled", "tools", "agents", "private")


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
    lines = KeyLines(text, source)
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
        if channel := _build(section):
            if channel.name in channels:
                problem = f"two channels are called {channel.name!r}. Give each its own name."
                raise section.error("name", problem)
            channels[channel.name] = channel
    return list(channels.values())


def _build(section: Section) -> Channel | None:
    if section.kind not in _KINDS:
        problem = f"unknown type {section.kind!r}" if section.kind else "this channel needs a type"
        raise section.error("type", f"{problem}. {suggest(section.kind.lower(), _KINDS)}")
    if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,39}", section.name, re.ASCII):
        raise section.error("name", "a name is up to 40 letters, digits, - and _.")
    module, _, name = _KINDS[section.kind].partition(":")
    kind: type[Channel] = getattr(importlib.import_module(f"{__package__}.channels.{module}"), name)
    known = (*_COMMON, *kind.KEYS)
    for key in section.table:
        if key in known:
            continue
        hint = suggest(key.lower(), known)
        if f"{key}_env" in known:
            hint = f'Put it in an environment variable, and write {key}_env = "ITS_NAME".'
        elif key == "public_url":
            hint = "Move it above the first [[channel]]."
        raise section.error(key, f"a {section.kind} channel has no key {key!r}. {hint}")
    return kind(section) if section.flag("enabled", default=True) else None
