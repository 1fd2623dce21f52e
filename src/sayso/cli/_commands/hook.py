"""hook claude-code, hook codex and hook gemini."""

import gc
from typing import TYPE_CHECKING, Any

from sayso._coding_agents import AGENTS
from sayso._coding_agents.hook import Options, process
from sayso._core.durations import seconds
from sayso._core.errors import InvalidInput

if TYPE_CHECKING:
    from argparse import Namespace

_FLAGS = {
    f"--{name.replace('_', '-')}": name
    for name in ("wait", "url", "policy", "agent", "user", "token_file")
}


def hook(options: "Namespace") -> None:
    process.run(Options(options.host, **{name: getattr(options, name) for name in _FLAGS.values()}))


def run_if_plain(words: list[str]) -> None:
    """Building the parser takes a tenth of a hook's time, so it is left for help and mistakes."""
    host, flags, values = words[0], words[1::2], words[2::2]
    if host not in AGENTS or len(flags) != len(values) or not _FLAGS.keys() >= set(flags):
        return
    if any(value.startswith("-") for value in values):
        return
    given: dict[str, Any] = {_FLAGS[flag]: value for flag, value in zip(flags, values, strict=True)}
    if "wait" in given:
        try:
            given["wait"] = seconds(given["wait"], "--wait", zero=True)
        except InvalidInput:
            return
    gc.disable()  # the process is too short to need it, and imports set it off again and again
    process.run(Options(host, **given))
