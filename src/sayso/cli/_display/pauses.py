"""Showing the pauses in force."""

import shlex

from sayso._core.model.call import Pause
from sayso._core.rules.pauses import describe_pause

from .output import paint


def print_pauses(pauses: list[Pause]) -> None:
    for each in pauses:
        why = f" ({each.reason})" if each.reason else ""
        command = lifting(each, names_maker=len({pause.by for pause in pauses}) > 1)
        print(paint(f"{each.by} paused {describe_pause(each)}{why}: {command}", "yellow"))


def lifting(pause: Pause, *, names_maker: bool = False) -> str:
    flags = [f"--{name}={value}" for name in ("agent", "tool") if (value := getattr(pause, name))]
    if names_maker:
        flags.append(f"--made-by={pause.by}")
    return shlex.join(["sayso", "pause", "lift", *flags])
