"""Matching the words of one command."""

import functools
import itertools
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from sayso._core.errors import InvalidInput
from sayso._policy.programs.catalog import entry_of, program_of
from sayso._policy.programs.usage import usage_of
from sayso._policy.shell.reader import read_script
from sayso._policy.shell.script import TOO_LONG, Argv, Command, worse_doubt
from sayso._policy.spelling import readings

from .globs import ANY_NUMBER, fits, fits_one, has_wildcard
from .options import has_options, is_option, with_values_apart, without_aliases

_FURTHEST = 500  # words into a wrapper's arguments
_MOST_SCRIPTED = 1000
_DEEPEST = 3


class CommandPattern:
    """A glob for each word. `**`, or a last `*`, stands for any number of words."""

    def __init__(self, pattern: str) -> None:
        self.text = pattern
        self.readings = list(_word_lists(pattern))
        if operators := [word for word in pattern.split() if word in ("&&", "||", "|", ";")]:
            raise InvalidInput(
                f"command {pattern!r} holds {operators[0]!r}, but each command of a chain is "
                'matched by itself. List them, as in command = ["make", "make test"].'
            )
        at_home = (re.sub(r"\$(HOME\b|\{HOME\})", "~", each) for each in readings(pattern))
        for other in dict.fromkeys(each for each in at_home if each != pattern):
            with suppress(InvalidInput):  # a curly apostrophe was no quote
                self.readings += _word_lists(other)

    def matches(self, argv: Argv) -> bool:
        return bool(argv) and any(
            fits_one(words[0], argv[0]) and fits(words, argv) for words in self.readings
        )

    def may_match(self, argv: Argv) -> bool:
        """Whether it matches but for more words, or for the way that they are spelt."""
        return bool(argv) and any(
            _spans(words, argv) or _nearly_fits(words, argv) for words in self._loose_readings
        )

    def may_match_expanded(self, argv: Argv) -> bool:
        """Whether it might match, once the shell has replaced the command's globs."""
        program = program_of(argv)
        names = (program_of(words) for words in self.readings)
        return any(fits_one(name, program) or fits_one(program, name) for name in names)

    def is_mentioned_in(self, text: str) -> bool:
        """For a text that is too long to read, in lower case and without its quotes."""
        return any(
            all(has_wildcard(word) or is_option(word) or word.lower() in text for word in words)
            for words in ((program_of(each), *each[1:]) for each in self.readings)
        )

    @functools.cached_property
    def _loose_readings(self) -> list[Argv]:
        """Other tools match the start of the text, so people write `rm -rf*` for `rm -rf *`."""
        bare = (
            tuple(word.rstrip("*") if is_option(word.rstrip("*")) else word for word in words)
            for words in self.readings
            if ANY_NUMBER not in words[:-1]
        )
        return list(dict.fromkeys((*self.readings, *bare)))


def _word_lists(pattern: str) -> Iterator[Argv]:
    *words, last = _split(pattern) or [""]
    yield (*words, ANY_NUMBER if last == "*" else last)
    if last.endswith(":*"):  # in Claude Code's own rules, `git push:*` is any push
        yield (*filter(None, (*words, last.removesuffix(":*"))), ANY_NUMBER)


def _spans(globs: Argv, argv: Argv) -> bool:
    """Other tools match the whole text, where `*--force*` or `DROP TABLE` may stand anywhere."""
    words = globs[:-1] if globs[-1] == ANY_NUMBER else globs
    text = " ".join(words)
    if not words or ANY_NUMBER in text or "[" in text:
        return False
    if "*" in text:
        return fnmatchcase(f"{' '.join(argv)} ".casefold(), f"{text} *".casefold())
    if words[0].isupper():
        return text.casefold() in " ".join(argv).casefold()
    return (
        len(words) > 1 and words[0] in argv and argv[argv.index(words[0]) :][: len(words)] == words
    )


def _nearly_fits(globs: Argv, argv: Argv) -> bool:
    name = program_of(globs)
    program = globs[0] if has_wildcard(name) else name
    if argv[0].rstrip("0123456789.") == name.rstrip("0123456789."):  # `pip3` is `pip`
        argv = (name, *argv[1:])
    if not name or not fits_one(program, argv[0]):
        return False
    globs, argv = (without_aliases(name, each) for each in (globs, argv))
    options = [word for word in globs[1:] if is_option(word) and not has_wildcard(word)]
    if not has_options(name, options, argv[1:]):
        return False
    rest = with_values_apart(argv[1:]) if options else argv[1:]
    given = (argv[0], *(word if is_option(word) else _plain(word) for word in rest))
    words, values = [program], list[str]()
    # An option and its value mean the same wherever they stand.
    for before, glob in itertools.pairwise(globs):
        # As a regular expression, `.*` is anything.
        operand = ANY_NUMBER if glob in ("*", ".*") else _plain(glob.replace(".*", "*"))
        if glob in options:
            words.append(ANY_NUMBER)
            values += map(_plain, glob.split("=", 1)[1:])
        elif is_option(glob):
            words += (ANY_NUMBER, glob)
        elif (before in options or "=" in glob) and operand != ANY_NUMBER:
            values.append(operand)
        else:
            words.append(operand)
    words.append(ANY_NUMBER)
    if not all(any(fits_one(value, word) for word in given[1:]) for value in values):
        return False
    return fits(words, given) or any(
        fits((*words[:at], "-*", ANY_NUMBER, *words[at:]), given)
        for at in range(1, len(words))
        if ANY_NUMBER not in words[at - 1 : at + 1]
    )


def _plain(operand: str) -> str:
    """`./build/` is `build`, and the refspec `+main` is `main`."""
    operand = os.path.expanduser(operand) if operand[:2] in ("~", "~/") else operand  # noqa: PTH111
    return (operand.removeprefix("./").removeprefix("+").rstrip("/") or operand).casefold()


class CommandVariants:
    """All that a command may come down to: `sudo /bin/rm x` and `sh -c 'rm x'` are `rm x` too."""

    def __init__(self, argv: Argv, aliases: Argv = ()) -> None:
        self.doubt: str | None = None
        self.scripted: list[Argv] = []  # the commands in the text that it hands to a shell
        self.forms = list(dict.fromkeys(self._unwrapped(argv, 0)))
        self.forms += [(name, *argv[1:]) for each in aliases for name in (each, each.lower())]

    def _unwrapped(self, argv: Argv, depth: int) -> Iterator[Argv]:
        if not argv:
            return
        wraps = entry_of(program_of(argv)).runs in ("command", "text") or "=" in argv[0]
        if wraps and len(argv) > _FURTHEST:
            self.doubt = TOO_LONG
        for at in range(min(len(argv), _FURTHEST) if wraps else 1):
            program, rest = program_of(argv[at : at + 1]), argv[at + 1 :]
            yield argv[at:]
            yield (program, *rest)
            runs, texts = entry_of(program).runs, _scripts_in(program, rest)
            if runs in ("shell", "other shell") and at and not _may_run(argv, argv[at]):
                texts = list(filter(None, texts))  # as in `find cmd`, it is only a folder's name
            elif runs == "other shell":
                self.doubt = self.doubt or f"Sayso can't read what {program} runs"
            if not texts and rest and runs == "shell":  # it runs a file
                yield rest
                yield (program_of(rest), *rest[1:])
            for text in texts:
                yield from self._in_script(text, depth)

    def _in_script(self, text: str, depth: int) -> Iterator[Argv]:
        if depth == _DEEPEST or len(self.scripted) > _MOST_SCRIPTED or self.doubt == TOO_LONG:
            self.doubt = TOO_LONG
            return
        script = read_script(text)
        self.doubt = worse_doubt(self.doubt, script.doubt)
        for command in script.commands:
            self.scripted.append(command.argv + tuple(word.text for word in command.redirected))
            yield from self._unwrapped(command.with_variables, depth + 1)


@functools.lru_cache(maxsize=8)
def _may_run(argv: Argv, word: str) -> bool:
    usage = usage_of(argv)
    return not usage.is_understood or word in usage.programs


def unknown_word_in(command: Command) -> str | None:
    """Why a word can't be known before the line runs. What `echo` prints need only be no secret."""
    only_prints = command.argv[:1] == ("echo",) or (
        command.argv[:1] == ("printf",) and not any(w.unknown for w in command.words[:2])
    )
    words = (word for word in command.words if word.is_private or not only_prints)
    return next((word.unknown for word in (*words, *command.redirected) if word.unknown), None)


def _scripts_in(program: str, arguments: Argv) -> list[str]:
    if program == "eval":
        return [" ".join(arguments)]
    runs = entry_of(program).runs
    if runs == "text":
        return [word for word in arguments if " " in word and "=" not in word.split(" ")[0]]
    if runs != "shell" or program in ("source", "."):
        return []
    for at, word in enumerate(arguments):
        if word == "--command" or (word[:1] == "-" and word[1:].isalpha() and "c" in word):
            pairs = itertools.pairwise(arguments[at:])
            return [
                next((text for before, text in pairs if text[:1] != "-" and before != "-o"), "")
            ]
    return [""] if all(word[:1] == "-" for word in arguments) else []  # it reads its input


def _split(pattern: str) -> list[str]:
    if not any(character in pattern for character in "'\"\\"):
        return pattern.split()
    import shlex

    try:
        return shlex.split(pattern)
    except ValueError as error:
        raise InvalidInput(f"the command can't be split into words: {error}") from None
