"""Commands and flags, from their parsers."""

import argparse
import re
import textwrap

from sayso.cli.parser import first_words, parser_of, subcommands

from .markdown import fence, link, prose, table

_INTRODUCTION = """\
`sayso COMMAND --help` prints the same. Any unique prefix of an id will do. The exit status is 2 for
bad input and 1 for any other failure; [`sayso run`](../shell.md#exit-status) has its own.

Most commands take `--url`, the ledger (default: [`SAYSO_URL`](settings.md)), and `--json`, which
prints the [HTTP API's shapes](http.md#shapes).

Flags, exit statuses and `--json` are stable. Text for people may change."""
_COMMON = ("url", "json")


def blocks():
    top = first_words()
    yield "# Commands"
    yield _INTRODUCTION
    yield table(
        ("Command", "What it does"),
        [(link(f"sayso {name}", f"`{name}`"), _sentence(text)) for name, text in top.items()],
    )
    for group in top:
        yield from _command("##", parser_of(group))
        for word in subcommands(group):
            yield from _command("###", parser_of(f"{group} {word}"))


def _command(level, parser):
    yield f"{level} {parser.prog}"
    yield prose(parser.description)
    if not parser.get_default("handler"):
        return
    actions = [
        action
        for action in parser._actions
        if action.dest != "help" and action.help != argparse.SUPPRESS
    ]
    yield fence("text", _usage(parser, actions))
    yield table(
        ("Argument", "Meaning"),
        [
            (f"`{_spelling(action, action.option_strings)}`", meaning)
            for action in actions
            if action.dest not in _COMMON and (meaning := _meaning(action))
        ],
    )
    yield from (_sentence(group.description) for group in parser._action_groups)
    yield prose(parser.epilog)


def _usage(parser, actions):
    """argparse's own usage line differs between versions of Python."""
    groups = {
        action: group
        for group in parser._mutually_exclusive_groups
        for action in group._group_actions
    }
    words = {}
    for action in sorted(actions, key=lambda action: not action.option_strings):
        group = groups.get(action)
        choice = group._group_actions if group else [action]
        text = " | ".join(_spelling(each, each.option_strings[:1]) for each in choice)
        if group and group.required:
            text = f"({text})"
        elif group or action.nargs == "*" or not (action.required or action.nargs == "..."):
            text = f"[{text}]"
        words[text.replace(" ", "\0")] = None  # so that no line breaks inside it
    line = " ".join([parser.prog, *words])
    return textwrap.fill(line, 80, subsequent_indent="    ", break_on_hyphens=False).replace(
        "\0", " "
    )


def _spelling(action, flags):
    value = "" if action.nargs == 0 else action.metavar or action.dest.upper()
    more = " ..." if action.nargs == "*" else ""
    return f"{', '.join(flags)} {value}{more}".strip()


def _meaning(action):
    text = action.help or ""
    unsaid = [choice for choice in action.choices or () if choice not in text]
    notes = [
        _sentence(text),
        unsaid and f"One of {', '.join(f'`{choice}`' for choice in action.choices)}.",
        action.option_strings
        and action.default
        and action.nargs != 0
        and "default" not in text
        and f"Default: `{action.default}`.",
        isinstance(action, argparse._AppendAction) and "repeat" not in text and "May be repeated.",
    ]
    return " ".join(filter(None, notes))


def _sentence(text):
    if not text:
        return ""
    text = re.sub(r"\$(SAYSO_\w+)|(--[a-z-]+)", lambda found: f"`{found[1] or found[2]}`", text)
    if not re.match(r"[\w-]+, \S+ or |[\w-]+, \S+, ", text):  # a list of names keeps its case
        text = text[0].upper() + text[1:]
    return prose(text.removesuffix(".") + ".")
