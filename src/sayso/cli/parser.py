"""Finding the command that a command line names, and parsing its flags."""

import argparse
import importlib
from collections.abc import Callable
from typing import Any, NoReturn

from sayso._core.errors import InvalidInput, suggest

from .command import COMMANDS, Flag, OneOf, Section

_PURPOSE = "Hold an agent's risky tool call until a person approves, edits or denies it."
_START = "Start with: sayso demo. Any unique prefix of an id will do."

# Each first word, in the order of the help, and the modules of `_commands` that declare it and its
# subcommands. Only those of the word that was typed are imported, so a command starts quickly.
_MODULES = {
    "demo": ["demo"],
    **{word: ["requests"] for word in ("list", "show", "approve", "deny", "send-back")},
    "watch": ["watch.command"],
    "settle": ["requests"],
    "grant": ["grants"],
    "pause": ["pauses"],
    "reconsider": ["requests"],
    "run": ["run"],
    "mcp": ["mcp", "mcp_install", "mcp_login"],
    "hook": ["install", "forecast", "hook"],
    "undo": ["undo"],
    "worker": ["worker"],
    "parked": ["parked"],
    "policy": ["policy", "policy_analysis"],
    "insights": ["policy_analysis"],
    **{word: ["audit"] for word in ("log", "receipt", "changes", "export")},
    "verify": ["verify"],
    **{word: ["audit"] for word in ("key", "erase")},
    "serve": ["serve"],
    "token": ["tokens"],
    "people": ["people"],
    "notify": ["notify"],
    "doctor": ["doctor"],
    **{word: ["backup"] for word in ("backup", "restore", "move")},
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str, **options: Any) -> None:
        options |= {"allow_abbrev": False, "formatter_class": argparse.RawDescriptionHelpFormatter}
        super().__init__(prog, description=description, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\nSee: {self.prog} --help\n")


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    """The flags as attributes, and the function that runs the command as `handler`."""
    if argv == ["--version"]:
        _print_version()
    if not argv or argv[0] not in _MODULES:
        parser = _Parser("sayso", _PURPOSE, usage="sayso COMMAND ...")
        parser.add_argument("--version", action="store_true", help="print the version")
        parser.epilog = f"{_listing(first_words())}\n\n{_START}"
        _explain_group(parser, argv, first_words())
    name, *rest = argv
    below = subcommands(name)
    if rest and rest[0] in below:
        name, below = f"{name} {rest.pop(0)}", {}
    parser = parser_of(name)
    parser.epilog = _listing(below) if below else None
    if not parser.get_default("handler"):
        _explain_group(parser, rest, below)
    options = parser.parse_args(rest)
    if getattr(options, "command", [])[:1] == ["--"]:
        del options.command[0]
    if name == "run" and not options.command:
        parser.error("give the command to run: sayso run -- COMMAND ...")
    return options


def first_words() -> dict[str, str]:
    """The summary of each command of one word. This imports every command."""
    for word in _MODULES:
        _load(word)
    return {word: COMMANDS[word].summary for word in _MODULES}


def subcommands(word: str) -> dict[str, str]:
    """The summary of each command that starts with this word, by its second word."""
    return {
        name.removeprefix(f"{word} "): command.summary
        for module in _load(word)
        for name, command in COMMANDS.items()
        if name.startswith(f"{word} ") and command.handler.__module__ == module
    }


def parser_of(name: str) -> _Parser:
    _load(name.split()[0])
    summary, handler, flags = COMMANDS[name]
    parser = _Parser(f"sayso {name}", f"{summary[0].upper()}{summary[1:]}.")
    parser.set_defaults(handler=handler, invoked=name)
    for each in flags:
        match each:
            case Flag():
                _add(parser, each)
            case OneOf():
                _add(parser.add_mutually_exclusive_group(required=each.required), *each.flags)
            case Section():
                _add(parser.add_argument_group(each.title, each.description), *each.flags)
    return parser


def _load(word: str) -> list[str]:
    modules = (f"sayso.cli._commands.{module}" for module in _MODULES[word])
    return [importlib.import_module(module).__name__ for module in modules]


def _add(target: argparse._ActionsContainer, *flags: Flag) -> None:
    for flag in flags:
        action = target.add_argument(*flag.names, **flag.settings)
        if "type" in flag.settings:
            action.type = _for_argparse(flag.settings["type"])


def _for_argparse(convert: Callable[[str], object]) -> Callable[[str], object]:
    """Wrap a converter's errors, because argparse shows the message only of its own error class."""

    def converted(text: str) -> object:
        try:
            return convert(text)
        except InvalidInput as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return converted


def _listing(summaries: dict[str, str]) -> str:
    return "\n".join(["commands:", *(f"    {word:<12}{text}" for word, text in summaries.items())])


def _explain_group(
    parser: argparse.ArgumentParser, rest: list[str], known: dict[str, str]
) -> NoReturn:
    if rest and not rest[0].startswith("-"):
        parser.error(f"there is no command {rest[0]!r}. {suggest(rest[0], known)}")
    parser.parse_args(rest)
    parser.print_help()
    parser.exit()


def _print_version() -> NoReturn:
    from importlib.metadata import version

    print(f"sayso {version('sayso')}")
    raise SystemExit(0)
