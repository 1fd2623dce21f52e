"""The flags that `sayso hook install` and `sayso mcp install` share."""

from argparse import Namespace
from collections.abc import Callable, Collection
from pathlib import Path

from sayso._coding_agents.install.launch import Launch
from sayso._core.errors import InvalidInput, NotFound, suggest
from sayso._system.text import listed
from sayso.cli._display.file_changes import YES_OR_DRY_RUN
from sayso.cli.command import Flag, OneOf, switch

EACH = "(default: each one that is set up here)"
CHANGE_FLAGS = (
    OneOf(
        switch("--project", help="change this folder's file, not your own"),
        Flag("--file", help="change this file"),
    ),
    YES_OR_DRY_RUN,
)
LAUNCH_FLAGS = (
    Flag(
        "--policy",
        metavar="FILE",
        help="default: $SAYSO_POLICY, else your own; the starter policy is put there if it is new",
    ),
    switch("--no-starter", help="write no starter policy"),
    Flag("--token-file", metavar="FILE", help="holds a server's token for an agent"),
    Flag("--agent", help="the agent's name in rules (default: the program's)"),
)


def launch_of(options: Namespace) -> Launch:
    return Launch(
        url=options.url,
        policy=options.policy,
        token_file=options.token_file,
        agent=options.agent,
        wait=options.wait,
        keep=getattr(options, "keep", None),
        starter=not options.no_starter,
    )


def targets(named: list[str], known: Collection[str], is_here: Callable[[str], bool]) -> list[str]:
    for name in named:
        if name not in known:
            raise InvalidInput(f"Sayso does not know {name!r}. {suggest(name, known)}")
    if found := named or list(filter(is_here, known)):
        return found
    names = listed(known, "or")
    raise NotFound(f"Found no settings of {names} here. Name one, or its file with --file.")


def given_file(options: Namespace) -> Path | None:
    return Path(options.file).expanduser().absolute() if options.file else None
