"""Reading one word: its quotes, variables, globs and substitutions."""

import itertools
import math
import re
from abc import ABC, abstractmethod

from .script import TOO_LONG, Word, worse_doubt
from .state import FROM_ENVIRONMENT, FROM_OUTPUT, State

MOST_WORDS = 10_000

_UNQUOTED = re.compile(r"""[^ \t\n;&|<>()`'"\\$]+""")
_IN_QUOTES = re.compile(r'[^`"\\$]+')
_VARIABLE = re.compile(r"(?a)\$(?:([A-Za-z_]\w*|\?)|\{([A-Za-z_]\w*|PIPESTATUS\[\d\])\})")
_QUOTED_TEXT = r"""\$\(\s*cat +<< ?(['"]?)(\w+)\1 *\n"""  # how agents write a commit message
_PUBLIC_VARIABLES = ("?", "PWD", "OLDPWD", "PATH", "USER", "SHELL", "HOME", "VIRTUAL_ENV")
# A word such as `src/{a,b}.py`, with no quote, variable, range or nested list in it.
_WITH_BRACES = re.compile(
    r"(?a)(?:~/)?[\w./*-]*+(?:\{[\w./*-]*+(?:,[\w./*-]*+)++\}[\w./*-]*+){1,4}(?![^ \t\n;&|)])"
)
_MOST_CHOICES = 64
_EXPANDS = "the shell may expand a word"


class TooMuch(Exception):
    """The line is past a limit, so reading stops."""


class _Pieces:
    """A word while it is being put together."""

    def __init__(self) -> None:
        self.text = ""
        self.glob = ""  # the same, with quoted wildcards escaped
        self.unquoted = ""  # the same, with a NUL for each quoted piece
        self.unknown: str | None = None
        self.is_private = self.is_loop_item = self.is_home = False

    def add_quoted(self, text: str) -> None:
        self.text += text
        self.glob += re.sub(r"([*?[])", r"[\1]", text)
        self.unquoted += "\0"

    def add_unquoted(self, text: str) -> None:
        self.text += text
        self.glob += text
        self.unquoted += text

    def add_unknown(self, source: str, value: Word) -> None:
        self.add_quoted(source)
        self.unknown = self.unknown or value.unknown
        self.is_private |= value.is_private

    def word(self) -> Word:
        unquoted, unknown = self.unquoted, self.unknown
        is_home = self.is_home or unquoted == "~" or unquoted.startswith("~/")
        inside = unquoted.partition("{")[2].rpartition("}")[0]
        has_braces = re.search(r",|\.\.", inside)
        if (
            (self.text.startswith("~") and not (is_home and self.text[1:2] in ("", "/")))
            or has_braces
            or "=~" in unquoted
            or ":~" in unquoted
            or re.match(r"=[^=]", unquoted)  # zsh expands `=ls` to the program's path
        ):
            return Word(self.text, unknown=unknown or _EXPANDS, is_private=True)
        is_glob = "*" in unquoted or "?" in unquoted or "]" in unquoted.partition("[")[2]
        if is_glob and "[" in unquoted and re.search(r"\[[^]]*[\0[^]", unquoted):
            return Word(self.text, unknown=_EXPANDS, is_private=True)  # shells differ on these
        glob = self.glob if is_glob else None
        return Word(self.text, glob, unknown, self.is_private, self.is_loop_item)


class WordReader(ABC):
    """A place in the text, and what has been noted about the text so far."""

    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0
        self.unread: str | None = None
        self.remarks: list[str] = []
        self.expansions = 0  # how many variables, substitutions and lists in braces were read
        self._words = 0

    @abstractmethod
    def read_nested(self, state: State, closing: str) -> None:
        """Read the commands of a substitution, and the `closing` text after them."""

    def give_up(self, why: str) -> None:
        self.unread = worse_doubt(self.unread, why)

    def sees(self, *starts: str) -> bool:
        return self.text.startswith(starts, self.at)

    def take(self, text: str) -> bool:
        if found := self.text.startswith(text, self.at):
            self.at += len(text)
        return found

    def read_word(self, state: State) -> Word | None:
        self._words += 1
        if self._words > MOST_WORDS:
            raise TooMuch(TOO_LONG)
        start, pieces = self.at, _Pieces()
        while self.at < len(self.text):
            if found := _UNQUOTED.match(self.text, self.at):
                pieces.add_unquoted(found[0])
                self.at = found.end()
            elif self.take("'"):
                pieces.add_quoted(self._up_to("'"))
            elif self.take('"'):
                self._read_quoted(pieces, state)
            elif self.take("\\"):
                if (escaped := self._escaped()) != "\n":
                    pieces.add_quoted(escaped)
            elif self.sees("$", "`", "<(", ">("):
                self._read_expansion(pieces, state, is_quoted=False)
            else:
                break
        return pieces.word() if self.at > start else None

    def read_words(self, state: State) -> list[Word]:
        """The next word, or the several that the shell makes of a word such as `{a,b}.py`."""
        found = _WITH_BRACES.match(self.text, self.at)
        words = _without_braces(found[0]) if found else []
        self._words += len(words)
        self.expansions += len(words)
        word = self.read_word(state)
        return words or ([word] if word else [])

    def read_here_document(self, end: str, *, strips_tabs: bool) -> str:
        tabs = r"\t*" if strips_tabs else ""
        last = re.compile(rf"^{tabs}{re.escape(end)}$", re.MULTILINE).search(self.text, self.at)
        if not last:
            self.give_up("a here-document has no end")
        body = self.text[self.at : last.start() if last else None]
        self.at = min(last.end() + 1, len(self.text)) if last else len(self.text)
        # Within `$(…)`, bash also ends it at a line such as `EOF)`.
        if re.search(rf"(?m)^\s*{re.escape(end)}.*[)`]", body):
            self.give_up("shells disagree on where its here-document ends")
        self.remarks += body.splitlines()
        return body

    def _up_to(self, closing: str) -> str:
        end = self.text.find(closing, self.at)
        if end < 0:
            self.give_up("a quote is left open")
            end = len(self.text)
        text, self.at = self.text[self.at : end], min(end + 1, len(self.text))
        return text

    def _escaped(self) -> str:
        character = self.text[self.at : self.at + 1]
        self.at += len(character)
        if character in ("", "\n") and self.at == len(self.text):
            self.give_up("it is incomplete")
        return character

    def _read_quoted(self, pieces: _Pieces, state: State) -> None:
        pieces.add_quoted("")
        while not self.take('"'):
            if found := _IN_QUOTES.match(self.text, self.at):
                pieces.add_quoted(found[0])
                self.at = found.end()
            elif self.take("\\"):
                if (escaped := self._escaped()) != "\n":
                    pieces.add_quoted(escaped if escaped in '$`"\\' else f"\\{escaped}")
            elif self.at < len(self.text):
                self._read_expansion(pieces, state, is_quoted=True)
            else:
                self.give_up("a quote is left open")
                return

    def _read_expansion(self, pieces: _Pieces, state: State, *, is_quoted: bool) -> None:
        start = self.at
        if is_quoted and (text := self._read_quoted_text()) is not None:
            pieces.add_quoted(text)
            return
        following = self.text[start + 1 : start + 2]
        if self.sees("$") and (following in " \t\n/|.,)" or (is_quoted and following in "\"'")):
            self.at += 1
            pieces.add_quoted("$")
            return
        self.expansions += 1
        if self.expansions > MOST_WORDS:
            raise TooMuch(TOO_LONG)
        if found := _VARIABLE.match(self.text, start):
            self.at = found.end()
            self._add_variable(pieces, found, state, is_quoted=is_quoted)
            return
        value = FROM_OUTPUT
        if self.sees("$(("):
            self.give_up("it has arithmetic, which can run commands")
        if self.take("$(") or self.take("<(") or self.take(">("):
            self.read_nested(state, ")")
        elif self.take("`"):
            self._read_backticks(state)
        elif self.take("$'"):
            quoted = re.compile(r"(?s)(?:[^'\\]|\\.)*+'?").match(self.text, self.at)
            self.at, value = quoted.end() if quoted else self.at, FROM_ENVIRONMENT
            self.give_up("it has a $'…' string")
        else:
            self.at, value = start + 1, FROM_ENVIRONMENT
            self.give_up("it has a variable in a form that Sayso does not read")
        pieces.add_unknown(self.text[start : self.at], value)

    def _add_variable(
        self, pieces: _Pieces, found: re.Match[str], state: State, *, is_quoted: bool
    ) -> None:
        name = found[1] or found[2]
        value = state.value_of(name)
        if found[1] and self.sees("["):
            self.give_up("zsh reads a subscript after its variable")
        elif found[1] and re.match(r":[A-Za-z&]", self.text[self.at : self.at + 2]):
            value = FROM_ENVIRONMENT  # in zsh, `$file:h` is the file's folder
        elif name == "HOME" and not pieces.text:
            value = Word("~")
        elif value is FROM_ENVIRONMENT and (name in _PUBLIC_VARIABLES or "[" in name):
            value = FROM_OUTPUT
        is_home = value.text.startswith("~")
        if value.unknown:
            pieces.add_unknown(found[0], value)
        elif is_home and pieces.text:
            pieces.add_unknown(found[0], FROM_OUTPUT)
        elif value.glob:
            pieces.text += value.text
            pieces.glob += value.glob
            pieces.unquoted += "*"
            pieces.is_loop_item = True
        elif is_quoted or re.fullmatch(r"[^\s*?[\\]+", value.text):
            pieces.add_quoted(value.text)
        else:  # bash splits it into words, and zsh does not
            pieces.add_unknown(found[0], FROM_ENVIRONMENT)
        pieces.is_home |= is_home

    def _read_backticks(self, state: State) -> None:
        whole, start = self.text, self.at
        inside = self._up_to("`")
        if "\\" in inside:
            self.give_up("it has a backslash between backticks")
        after = self.at
        self.text, self.at = whole[: start + len(inside)], start
        try:
            self.read_nested(state, "")
        finally:
            self.text, self.at = whole, after

    def _read_quoted_text(self) -> str | None:
        """The value of `$(cat <<'EOF' … EOF)`, where that is fixed text."""
        start = self.at
        if not (self.sees("$(") and (opening := re.compile(_QUOTED_TEXT).match(self.text, start))):
            return None
        self.at = opening.end()
        body = self.read_here_document(opening[2], strips_tabs=False)
        closing = re.compile(r"\s*\)").match(self.text, self.at)
        if not closing or (not opening[1] and re.search(r"[$`\\]", body)):
            self.at = start
            return None
        if _escapes_old_bash(body):
            self.give_up("shells disagree on where its here-document ends")
        self.at = closing.end()
        return body.rstrip("\n")


def _without_braces(text: str) -> list[Word]:
    """No words if there would be too many, or if shells would differ in a way that matters."""
    choices = [part.split(",") for part in re.split("[{}]", text)]
    if ".." in text or math.prod(map(len, choices)) > _MOST_CHOICES:
        return []
    texts = list(map("".join, itertools.product(*choices)))
    # zsh keeps an empty word and bash drops it. dash has no braces, so it would see no option.
    if not all(texts) or any(each.startswith("-") for each in texts):
        return []
    return [Word(each, each if "*" in each else None) for each in texts]


def _escapes_old_bash(body: str) -> bool:
    """The bash of macOS ends `$(` at the first unmatched `)`, even in a here-document."""
    depth = 0
    for found in re.finditer(r"[()]", body):
        depth += 1 if found[0] == "(" else -1
        if depth < 0:
            return bool(re.search(r'"|`|\$\(', body[found.end() :]))
    return False
