"""Building the channels from channels.toml, or raising an error that names the line and the fix."""

import importlib
import os
import re
from pathlib import Path
from typing import Any

from sayso._core.errors import InvalidInput, suggest
from sayso._system.settings import config_folder, env, public_url
from sayso._system.text import decode_document
from sayso._system.toml import KeyLines, is_table_array, parse_toml

from .base import Channel
from .section import FOR_PEOPLE, Section, TenantSection

_KINDS = {
    "apprise": "apprise:Apprise",
    "mail": "mail:Mail",
    "ntfy": "ntfy:Ntfy",
    "push": "push:Push",
    "slack": "slack.channel:Slack",
    "webhook": "webhook:Webhook",
}
_COMMON = ("type", "name", "enabled", "tools", "agents", "tenants", "private")
# What a tenant may set. Nothing here names a variable, a file or a program of the server.
TENANT_KEYS = {
    "webhook": ("url", "secret"),
    "ntfy": ("url", "token", "priority", *FOR_PEOPLE),
    "slack": ("bot_token", "signing_secret", "channel", "direct", *FOR_PEOPLE),
}


def settings_path(path: str | os.PathLike[str] | None = None) -> tuple[Path, bool]:
    """The settings file, and whether the user named it.

    The default is never in the working folder, because an agent can write there.
    """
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
    return parse_channels(decode_document(content, str(file)), str(file), inbox)


def parse_channels(text: str, source: str, inbox: str | None = None) -> list[Channel]:
    document = parse_toml(text, source)
    lines = KeyLines(text, source)
    tables = document.pop("channel", [])
    if not is_table_array(tables):
        problem = "start each channel with [[channel]], in double brackets."
        raise InvalidInput(lines.message(None, "channel", problem))
    for key in document.keys() - {"public_url"}:
        hint = 'Each channel starts with [[channel]] and a line such as type = "slack".'
        raise InvalidInput(lines.message(None, key, f"unknown key {key!r}. {hint}"))
    inbox = Section(document, None, lines).url("public_url") or inbox or public_url()
    if not any(table.get("type") == "push" for table in tables):
        tables.append({"type": "push"})  # it needs no settings, so it is on unless turned off
    channels: dict[str, Channel] = {}
    for index, table in enumerate(tables):
        section = Section(table, ("channel", index), lines, inbox and inbox.rstrip("/"))
        if channel := _build(section):
            if channel.name in channels:
                problem = f"two channels are called {channel.name!r}. Give each its own name."
                raise section.error("name", problem)
            channels[channel.name] = channel
    return list(channels.values())


def tenant_channel(tenant: str, settings: dict[str, Any], inbox: str | None) -> Channel:
    """Build a tenant's own channel, or raise an error that says what is wrong with it."""
    section = TenantSection(settings, tenant, inbox)
    if section.kind not in TENANT_KEYS:
        raise section.error("type", f"its type must be one of {', '.join(TENANT_KEYS)}.")
    known = ("type", "name", "tools", "agents", "private", *TENANT_KEYS[section.kind])
    for key in settings.keys() - set(known):
        problem = f"a {section.kind} channel has no setting {key[:60]!r}. {suggest(key, known)}"
        raise section.error(key, problem)
    if section.kind == "slack" and not section.secret("signing_secret"):
        raise section.missing("signing_secret", "")
    return _class_of(section)(section)


def _class_of(section: Section) -> type[Channel]:
    if section.kind not in _KINDS:
        problem = f"unknown type {section.kind!r}" if section.kind else "this channel needs a type"
        raise section.error("type", f"{problem}. {suggest(section.kind.lower(), _KINDS)}")
    if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,39}", section.name, re.ASCII):
        raise section.error("name", "a name is up to 40 letters, digits, - and _.")
    module, _, name = _KINDS[section.kind].partition(":")
    kind: type[Channel] = getattr(importlib.import_module(f"{__package__}.channels.{module}"), name)
    return kind


def _build(section: Section) -> Channel | None:
    kind = _class_of(section)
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
