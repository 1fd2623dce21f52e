"""`sayso hook AGENT`, which a coding agent runs for each of its tool calls."""

from typing import TYPE_CHECKING, Any

from sayso._coding_agents.hook import Options, process
from sayso._coding_agents.limits import DEFAULT_WAIT
from sayso._coding_agents.registry import AGENTS
from sayso._core.errors import InvalidInput
from sayso.cli.command import (
    KEEP,
    POLICY,
    TENANT,
    USER,
    Flag,
    command,
    duration,
    group,
    kept_time,
    switch,
    wait,
)

if TYPE_CHECKING:
    from argparse import Namespace

_FLAGS = {
    f"--{name.replace('_', '-')}": name
    for name in ("wait", "url", "policy", "agent", "tenant", "user", "token_file", "keep")
}


def hook(options: "Namespace") -> None:
    host = options.invoked.removeprefix("hook ")
    process.run(Options(host, **{name: getattr(options, name) for name in _FLAGS.values()}))


group("hook", "gate the tools of a coding agent, such as Claude Code or Cursor")
for _host, _agent in AGENTS.items():
    command(
        f"hook {_host}",
        f"answer one hook event of {_agent.title}, given as JSON on stdin",
        wait(
            'how long to hold a call before answering "pending" (default: 45); '
            "the hook's timeout must be 15 seconds longer",
            DEFAULT_WAIT,
        ),
        POLICY,
        Flag("--agent", help=f"the agent's name (default: $SAYSO_AGENT, else {_host})"),
        TENANT,
        USER,
        Flag("--token-file", metavar="FILE", help="holds a server's token (default: $SAYSO_TOKEN)"),
        KEEP,
        switch(
            "--background",
            help="as the last flag of a hook after a tool: let the agent go on where that is safe",
        ),
        json=False,
    )(hook)


def run_if_plain(words: list[str], is_in_background: bool) -> None:
    """Run the hook directly if its flags are simple, and otherwise return.

    Building the argument parser takes a tenth of a hook's time, so it is used only for help and
    mistakes.
    """
    host, flags, values = words[0], words[1::2], words[2::2]
    if host not in AGENTS or len(flags) != len(values) or not _FLAGS.keys() >= set(flags):
        return
    if any(value.startswith("-") for value in values):
        return
    given: dict[str, Any] = {_FLAGS[flag]: value for flag, value in zip(flags, values, strict=True)}
    try:
        for name, read in (("wait", duration), ("keep", kept_time)):
            if name in given:
                given[name] = read(given[name])
    except InvalidInput:
        return
    process.run(Options(host, is_in_background=is_in_background, **given))
