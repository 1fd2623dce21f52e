"""Finding the command that a command line names, and parsing its flags."""

import argparse
from typing import Any, NoReturn

from sayso._core.errors import suggest

from .flags import (
    auditing,
    deciding,
    gateway,
    hooks,
    notify,
    operating,
    policy,
    port,
    serving,
    shell,
    standing,
    worker,
)

_PURPOSE = "Hold an agent's risky tool call until a person approves, edits or denies it."
_START = "Start with: sayso demo. Any unique prefix of an id will do."
_AREAS = (
    deciding,
    standing,
    shell,
    gateway,
    hooks,
    worker,
    policy,
    auditing,
    serving,
    notify,
    operating,
)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\nSee: {self.prog} --help\n")


class Commands:
    """A parser for each command, by its name of one or two words."""

    def __init__(self) -> None:
        self.parsers: dict[str, argparse.ArgumentParser] = {}
        self.summaries: dict[str, str] = {}
        demo = self.add(
            "demo", "demo:demo", "see a call held, decided and run", ledger=False, json=False
        )
        demo.add_argument("--web", action="store_true", help="in the inbox, with a scripted agent")
        demo.add_argument(
            "--port", type=port, default=0, metavar="N", help="the inbox's port, with --web"
        )
        for area in _AREAS:
            area.declare(self.add)

    def add(
        self, name: str, handler: str, text: str, *, ledger: bool = True, json: bool = True
    ) -> argparse.ArgumentParser:
        command = _Parser(
            prog=f"sayso {name}",
            description=f"{text[0].upper()}{text[1:]}.",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        command.set_defaults(handler=handler)
        if handler and ledger:
            command.add_argument("--url", help="the ledger (default: $SAYSO_URL, else your own)")
        if handler and json:
            command.add_argument("--json", action="store_true", help="print JSON")
        self.parsers[name], self.summaries[name] = command, text
        return command

    def under(self, group: str) -> dict[str, str]:
        """The summaries of a group's commands, by their last word. The top group is ""."""
        split = ((name.rpartition(" "), text) for name, text in self.summaries.items())
        return {word: text for (first, _, word), text in split if first == group}

    def listing(self, group: str) -> str:
        lines = (f"    {word:<12}{text}" for word, text in self.under(group).items())
        return "\n".join(["commands:", *lines])

    def top(self) -> argparse.ArgumentParser:
        parser = _Parser(
            prog="sayso",
            usage="sayso COMMAND ...",
            description=_PURPOSE,
            epilog=f"{self.listing('')}\n\n{_START}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        parser.add_argument("--version", action="store_true", help="print the version")
        return parser


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    commands = Commands()
    words = next((n for n in (2, 1) if argv[n - 1 :] and " ".join(argv[:n]) in commands.parsers), 0)
    name, rest = " ".join(argv[:words]), argv[words:]
    parser = commands.parsers[name] if name else commands.top()
    if name and commands.under(name):
        parser.epilog = "\n\n".join(filter(None, (parser.epilog, commands.listing(name))))
    if not parser.get_default("handler"):
        _explain_group(parser, rest, commands.under(name))
    options = parser.parse_args(rest)
    if isinstance(getattr(options, "command", None), list):
        options.command = options.command[options.command[:1] == ["--"] :]
        if not options.command and not getattr(options, "command_is_optional", False):
            parser.error(f"give the command to run: sayso {name} -- COMMAND ...")
    return options


def _explain_group(
    parser: argparse.ArgumentParser, rest: list[str], known: dict[str, str]
) -> NoReturn:
    if rest and not rest[0].startswith("-"):
        parser.error(f"there is no command {rest[0]!r}. {suggest(rest[0], known)}")
    if getattr(parser.parse_args(rest), "version", False):
        from importlib.metadata import version

        print(f"sayso {version('sayso')}")
    else:
        parser.print_help()
    parser.exit()
