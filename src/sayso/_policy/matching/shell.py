"""Reading a shell command without running it.

A script with no `doubt` is provably these commands and nothing else, in any POSIX shell. One
with a doubt is read as well as can be: good enough to deny it, never to allow it.
"""

import re
from typing import NamedTuple

_LONGEST = 100_000
_MOST_TOKENS = 20_000  # words, operators and the spaces between them
_MOST_COMMANDS = 1000
_MOST_PLAIN_COMMANDS = 100
_DEEPEST = 4

# A deny refuses a call with this doubt, since the part that was not read could hide anything.
TOO_LONG = (
    "it is too long to check. The limits are 100,000 characters, 10,000 words, 1,000 commands, "
    "2,000 paths, 500 words after a program such as sudo, and 3 nested shells"
)

# Compiled on first use: a hook starts anew for each call, and most calls have no command.
_QUOTED = r"""\\.|'[^']*+'|"(?:[^"\\]|\\.)*+\""""
_TOKEN = (
    r"(?s)(?P<space>[ \t]+|(?<=[ \t])(?:[12]?> ?/dev/null|2>&1|1?>&2)(?![^ \t\n;|&]))"
    r"|(?P<comment>#[^\n]*)"
    r"|(?P<heredoc><<(?!<)-?)"
    r"|(?P<redirect>[0-9]?(?:&?>[>&|]?|<+[&>]?))"
    r"|(?P<joint>&&|\|\||[;|\n])"
    r"|(?P<nesting>[&()`]|\$\()"
    rf"""|(?P<word>(?:[^ \t\n;&|<>()`'"\\$]|\$(?!\()|{_QUOTED})++)"""
    r"|(?P<stray>.)"
)
_PIECE = rf"""(?s){_QUOTED}|[^'"\\]+"""
_PLAIN = r"(?a)(?:[-\w@%+=:,./]|[^\0-\x7f]|(?<=\w)~)*+"
_INERT = r"(?:[^\\$`!]|\\[^\n]|\$\Z)*+"  # between double quotes

# fmt: off
KEYWORDS = frozenset({
    "if", "then", "elif", "else", "fi", "for", "select", "while", "until", "do", "done", "case",
    "esac", "in", "function", "coproc", "time", "repeat", "foreach", "noglob", "nocorrect",
})
# After one of these, the same words can run another program or name another file.
_ALTERING = frozenset({
    ".", "alias", "autoload", "builtin", "chdir", "command", "declare", "enable", "eval", "exec",
    "export", "getopts", "hash", "let", "local", "mapfile", "popd", "pushd", "read", "readarray",
    "readonly", "set", "setopt", "shopt", "source", "trap", "typeset", "unalias", "unset",
})
# fmt: on


class Command(NamedTuple):
    argv: tuple[str, ...]  # a leading `~` is left as written, and means the home folder
    redirected: tuple[str, ...] = ()
    joint: str = ""  # the operator after it


class Script(NamedTuple):
    commands: tuple[Command, ...]
    doubt: str | None


def read_script(command: object) -> Script:
    """A text is a shell's input, and a list is one program's argv."""
    if isinstance(command, str):
        return _Reader(command, 0).read()
    if isinstance(command, list) and command and all(isinstance(each, str) for each in command):
        is_odd = any(word.startswith("~") or "\0" in word for word in command)
        doubt = "a word has a ~ or a NUL" if is_odd else None
        words = tuple(command[: _MOST_TOKENS // 2])
        return Script((Command(words),), TOO_LONG if len(words) < len(command) else doubt)
    return Script((), "it is not text")


def worse_doubt(*doubts: str | None) -> str | None:
    return TOO_LONG if TOO_LONG in doubts else next(filter(None, doubts), None)


class _Reader:
    def __init__(self, text: str, depth: int) -> None:
        self._text = text[:_LONGEST]
        self._depth = depth
        self._doubt = TOO_LONG if len(text) > _LONGEST else None
        self._commands: list[Command] = []
        self._words: list[str] = []
        self._redirected: list[str] = []
        self._heredocs: list[str] = []
        self._next_word_goes_to = self._words

    def read(self) -> Script:
        if not self._text.replace("\n", "").replace("\t", "").isprintable():
            self._note("it has an invisible character")
        # In GBK and Shift JIS, these can be the second byte of the character before them.
        if not self._text.isascii() and re.search(r"[^\0-\x7f][\\|]", self._text):
            self._note("its meaning depends on the shell's encoding")
        at, tokens = 0, re.compile(_TOKEN)
        for _ in range(_MOST_TOKENS):
            if not (token := tokens.match(self._text, at)):
                break
            self._take(token.lastgroup, token[0])
            at = self._skip_heredocs(token.end()) if token[0] == "\n" else token.end()
        self._end_command("")
        if at < len(self._text) or len(self._commands) > _MOST_COMMANDS:
            self._note(TOO_LONG)
        if not self._commands or self._commands[-1].joint in ("&&", "||", "|"):
            self._note("it is incomplete")
        if len(self._commands) > _MOST_PLAIN_COMMANDS:
            self._note("it has too many commands")
        for command in self._commands[:-1]:
            if command.argv and command.argv[0] in _ALTERING:
                self._note(f"`{command.argv[0]}` can change what the rest means")
        return Script(tuple(self._commands[:_MOST_COMMANDS]), self._doubt)

    def _take(self, kind: str | None, text: str) -> None:
        if kind == "word":
            self._next_word_goes_to.append(self._value(text))
            self._next_word_goes_to = self._words
        elif kind == "joint":
            if not self._words and text != "\n":
                self._note("it is incomplete")
            self._end_command(text)
        elif kind == "nesting":
            self._note("it runs in the background" if text == "&" else "it nests commands")
            self._end_command(text)
        elif kind in ("redirect", "heredoc"):
            self._note("it redirects input or output")
            self._next_word_goes_to = self._heredocs if kind == "heredoc" else self._redirected
        elif kind != "space":
            self._note("it has a comment" if kind == "comment" else "a quote is left open")

    def _end_command(self, joint: str) -> None:
        words = self._words
        if words and words[0] in KEYWORDS:
            self._note(f"it uses the shell's `{words[0]}`")
        elif words and "=" in words[0]:
            self._note("it sets a variable")
        elif words and words[0] in ("printf", "test") and any(w[:2] == "-v" for w in words):
            self._note(f"`{words[0]} -v` can run commands")
        if words or self._redirected:
            self._commands.append(Command(tuple(words), tuple(self._redirected), joint))
        self._next_word_goes_to = self._words = []
        self._redirected = []

    def _skip_heredocs(self, at: int) -> int:
        """Their lines are data, and must not be denied as if they were commands."""
        for word in self._heredocs:
            end = re.compile(rf"^\t*{re.escape(word)}$", re.MULTILINE).search(self._text, at)
            at = end.end() if end else len(self._text)
        self._heredocs.clear()
        return at

    def _value(self, word: str) -> str:
        is_home = word == "~" or word.startswith("~/")
        value = "".join(map(self._unquoted, re.findall(_PIECE, word[1:] if is_home else word)))
        if is_home:
            return f"~{value}"
        if value.startswith("~") or (word.startswith("=") and len(word) > 1):  # zsh expands `=ls`
            self._note(f"a word starts with {value[0]}")
        return re.sub(r"\A\$(HOME\b|\{HOME\})", "~", value) if self._doubt else value

    def _unquoted(self, piece: str) -> str:
        if piece[0] == "'":
            return piece[1:-1]
        if piece == "\\\n":
            self._note("a line is continued")
            return ""
        if piece[0] == "\\":
            return piece[1]
        if piece[0] != '"':
            if not re.fullmatch(_PLAIN, piece):
                self._note("it has a variable" if "$" in piece else "the shell may expand a word")
            return piece
        inside = piece[1:-1]
        if not re.fullmatch(_INERT, inside):
            self._note("the shell may expand a word")
            for nested in re.findall(r"(?:\$\(|`)([^)`]*)", inside):
                self._read_nested(nested)
        return re.sub(r'\\([$`"\\])', r"\1", inside) if "\\" in inside else inside

    def _read_nested(self, text: str) -> None:
        if self._depth == _DEEPEST or len(self._commands) > _MOST_COMMANDS:
            self._note(TOO_LONG)
            return
        script = _Reader(text, self._depth + 1).read()
        self._commands += script.commands
        if script.doubt == TOO_LONG:
            self._note(TOO_LONG)

    def _note(self, doubt: str) -> None:
        self._doubt = worse_doubt(self._doubt, doubt)
