"""Showing the pauses in force."""

import shlex

from .._core.model import Pause
from .._core.pauses import describe_pause
from .output import paint


def print_pauses(pauses: list[Pause]) -> None:
    for each in pauses:
        why = f" ({each.reason})" if each.reason else ""
        print(paint(f"{each.by} paused {describe_pause(each)}{why}: {lifting(each)}", "yellow"))


def lifting(pause: Pause) -> str:
    flags = [f"--{name}={value}" for name in ("agent", "tool") if (value := getattr(pause, name))]
    return shlex.join(["sayso", "pause", "lift", *flags])
