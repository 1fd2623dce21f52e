"""The commands and their flags, by area. These modules import nothing heavy."""

import argparse
from collections.abc import Callable

from sayso._core.durations import seconds
from sayso._core.errors import InvalidInput

# add(name, "module:function", help, ledger=True, json=True). A name may be two words, such as
# "token create"; its first word is declared before it, with no handler if it only groups.
AddCommand = Callable[..., argparse.ArgumentParser]


def agent_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("--policy", metavar="FILE", help="default: $SAYSO_POLICY, else your own")
    command.add_argument("--agent", help="the agent's name (default: $SAYSO_AGENT)")
    command.add_argument("--user", help="on whose behalf the agent acts")
    command.add_argument("--token", help="for a server; $SAYSO_TOKEN keeps it out of `ps`")
    command.add_argument("--chat", help="the conversation or job")


def port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"it must be a number up to 65535, not {text!r}.")
    return int(text)


def life(text: str) -> float:
    if length := duration(text):
        return length
    raise argparse.ArgumentTypeError("it must be longer than nothing.")


def duration(text: str) -> float:
    try:
        return seconds(text, "it", zero=True)
    except InvalidInput as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 10**9:
        raise argparse.ArgumentTypeError(f"it must be a whole number from 1, not {text!r}.")
    return int(text)
