"""Declaring a command and its flags, and the flags that several commands share.

Flags are plain data, which `parser.py` hands to argparse. A hook therefore starts without argparse.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from sayso._core.durations import seconds
from sayso._core.errors import InvalidInput
from sayso._core.values import check_tenant

if TYPE_CHECKING:
    from argparse import Namespace

Handler = Callable[["Namespace"], int | None]  # returns the exit status, or None for 0


class Flag:
    """Takes the arguments of `add_argument`. A `type` refuses a value by raising InvalidInput."""

    def __init__(self, *names: str, **settings: Any) -> None:
        self.names, self.settings = names, settings


class OneOf:
    """Flags that exclude each other."""

    def __init__(self, *flags: Flag, required: bool = False) -> None:
        self.flags, self.required = flags, required


class Section(NamedTuple):
    """Flags under a heading of their own in the help."""

    title: str
    description: str
    flags: list[Flag]


class Command(NamedTuple):
    summary: str
    handler: Handler | None = None
    flags: tuple[Flag | OneOf | Section, ...] = ()


COMMANDS: dict[str, Command] = {}  # filled as the modules of `_commands` are imported


def command(
    name: str, summary: str, *flags: Flag | OneOf | Section, url: bool = True, json: bool = True
) -> Callable[[Handler], Handler]:
    """Declare a function as `sayso NAME`. The name may be two words, such as "token create"."""
    common = [flag for flag, is_wanted in ((_URL, url), (_JSON, json)) if is_wanted]

    def declare(handler: Handler) -> Handler:
        COMMANDS[name] = Command(summary, handler, (*common, *flags))
        return handler

    return declare


def group(name: str, summary: str) -> None:
    """Declare a first word that does nothing by itself, such as "token"."""
    COMMANDS[name] = Command(summary)


def switch(*names: str, help: str) -> Flag:
    return Flag(*names, action="store_true", help=help)


def repeated(name: str, metavar: str | None, help: str, **settings: Any) -> Flag:
    return Flag(name, action="append", default=[], metavar=metavar, help=help, **settings)


def number(*names: str, default: int | None = None, help: str) -> Flag:
    return Flag(*names, type=_whole_number, default=default, metavar="N", help=help)


def time_span(name: str, help: str) -> Flag:
    return Flag(name, type=_positive_duration, metavar="TIME", help=help)


def wait(help: str, default: float | None = None) -> Flag:
    return Flag("--wait", type=duration, default=default, metavar="SECONDS", help=help)


def port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise InvalidInput(f"it must be a number up to 65535, not {text!r}.")
    return int(text)


def duration(text: str) -> float:
    return seconds(text, "it", zero=True)


def kept_time(text: str) -> float:
    """Zero stands for "forever". Less than a day could delete a call that is still retried."""
    if text.strip().lower() == "forever":
        return 0
    if (kept := duration(text)) < _DAY:
        raise InvalidInput(f"it must be a day or more, such as 90d, or forever, not {text!r}.")
    return kept


def _positive_duration(text: str) -> float:
    if length := duration(text):
        return length
    raise InvalidInput("it must be longer than nothing.")


def _whole_number(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 10**9:
        raise InvalidInput(f"it must be a whole number from 1, not {text!r}.")
    return int(text)


_DAY = 86400
KEEP = Flag(
    "--keep",
    type=kept_time,
    metavar="DURATION",
    help="delete coding agents' calls and undo copies at this age, such as 90d (default: forever)",
)
_URL = Flag("--url", help="the ledger (default: $SAYSO_URL, else your own)")
_JSON = switch("--json", help="print JSON")
ID = Flag("id")
BY = Flag("--by", metavar="NAME", help="who you are (default: your account)")
REASON = Flag("--reason", metavar="TEXT", help="why, for the record and the agent")
ONLY_CHAT = Flag("--chat", help="only this chat")
POLICY = Flag("--policy", metavar="FILE", help="default: $SAYSO_POLICY, else your own")
USER = Flag("--user", help="on whose behalf the agent acts")
TENANT = Flag("--tenant", type=check_tenant, help="the tenant to act in (default: the token's)")
AGENT_FLAGS = (
    POLICY,
    Flag("--agent", help="the agent's name (default: $SAYSO_AGENT)"),
    TENANT,
    USER,
    Flag("--token", help="for a server; $SAYSO_TOKEN keeps it out of `ps`"),
    Flag("--chat", help="the conversation or job"),
)
PROGRAM = Flag("command", nargs="...", metavar="-- COMMAND ...")  # all the words that remain
