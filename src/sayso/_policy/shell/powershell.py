"""Reading a line of PowerShell: fixed words, joined by `|`, `;`, `&&`, `||` and line ends.

Any other line is unread. It is still split into commands and words, which is enough to deny it.
"""

import re
from collections.abc import Iterator

from .cmdlets import Argument, NotPlain, Pipeline, names_of
from .script import TOO_LONG, Argv, Command, Script, Word
from .words import MOST_WORDS

_LONGEST = 100_000
_MOST_COMMANDS = 1000
_MOST_READ_COMMANDS = 100
_MOST_ROUTES = 8

_QUOTED = r"""'(?:[^']|'')*+'|"(?:[^"`]|`.|"")*+\""""
_TOKEN = re.compile(
    rf"""(?P<ignored>[ \t]+|(?<=[ \t])2>(?:&1|\$null)(?![^ \t\r\n;|]))
    |(?P<joint>\|\||&&|[|;\r\n])
    |(?P<comma>,)
    |(?P<word>(?:{_QUOTED}|`.|[^\s'"`|;&,(){{}}<>])++)
    |(?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_PLAIN_WORD = re.compile(
    r"""[\w./\\:*?~^%+=-]+|(--[a-z][a-z-]*=)?('(?:[^']|'')*'|"[^"`$]*")""", re.DOTALL
)
# PowerShell takes curly quotes and long dashes for the plain ones.
_LOOKALIKES = str.maketrans(
    "\u2013\u2014\u2015\u2018\u2019\u201a\u201b\u201c\u201d\u201e", "---''''\"\"\""
)
_FOLDERS = {
    "$home": "~",
    "$env:home": "~",
    "$env:userprofile": "~",
    "$env:appdata": "~/AppData/Roaming",
    "$env:localappdata": "~/AppData/Local",
    "$pwd": ".",
}


def read_powershell(text: str) -> Script:
    return _Reader(text).read()


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = text[:_LONGEST].translate(_LOOKALIKES)
        self._unread = TOO_LONG if len(text) > _LONGEST else None
        if self._text != text or not re.sub("[\r\n\t]", "", text).isprintable():
            self._give_up("it has an invisible character, a curly quote or a long dash")
        self._routes: tuple[Argv, ...] = ((),)

    def read(self) -> Script:
        commands: list[Command] = []
        pipeline = Pipeline()
        for before, text, arguments, after in self._split():
            if len(commands) == _MOST_COMMANDS:
                self._unread = TOO_LONG
                break
            pipeline = pipeline if before == "|" else Pipeline()
            commands.append(self._command(text, arguments, pipeline, is_fed=before == "|"))
            self._follow(commands[-1], is_piped="|" in (before, after))
        if not 0 < len(commands) <= _MOST_READ_COMMANDS:
            self._give_up("it has too many commands" if commands else "it is incomplete")
        return Script(tuple(commands), self._unread)

    def _split(self) -> Iterator[tuple[str, str, list[Argument], str]]:
        """Each command's text and arguments, between the joints before and after it."""
        arguments: list[list[str]] = []
        before, start, words, is_in_list = ";", 0, 0, False
        for token in _TOKEN.finditer(f"{self._text}\n"):
            kind, text = token.lastgroup, token[0]
            if kind == "word":
                if (words := words + 1) > MOST_WORDS:
                    self._unread = TOO_LONG
                    continue
                if not _PLAIN_WORD.fullmatch(text):
                    self._give_up("a word is more than fixed text")
                arguments += [] if is_in_list else [[]]
                arguments[-1].append(text)
                is_in_list = False
            elif kind == "comma":
                if is_in_list or len(arguments) < 2:
                    self._give_up("it has a stray comma")
                is_in_list = bool(arguments)
            elif kind != "ignored":
                if kind == "other":
                    self._give_up(f"Sayso does not read PowerShell's {text!r}")
                if is_in_list or not (arguments or (before == ";" and text in "\r\n;")):
                    self._give_up("it is incomplete")
                if text in "<>":  # the file that follows belongs to this command
                    continue
                if arguments:
                    written = self._text[start : token.start()].strip()
                    yield before, written, list(map(_argument, arguments)), text
                arguments, start, is_in_list = [], token.end(), False
                before = text if text in ("|", "&&", "||") else ";"
            elif not arguments and text.startswith("2"):
                self._give_up("it is incomplete")
        if arguments:  # a last backtick has taken the line's end
            yield before, self._text[start:], list(map(_argument, arguments)), ";"

    def _command(
        self, text: str, arguments: list[Argument], pipeline: Pipeline, *, is_fed: bool
    ) -> Command:
        words = [value for argument in arguments for value in argument.values]
        equivalent: tuple[Word, ...] = ()
        try:
            equivalent = pipeline.add(arguments, is_fed=is_fed)
        except NotPlain as problem:
            self._give_up(str(problem))
        if self._unread:
            words, equivalent = _guessed(words), ()
        return Command(
            tuple(map(Word, words)),
            text,
            routes=self._routes,
            is_fed=is_fed,
            equivalent=equivalent,
            aliases=names_of(words[0]),
        )

    def _follow(self, command: Command, *, is_piped: bool) -> None:
        """A change of folder may fail, so what comes after it may run in either folder."""
        if "Set-Location" not in command.aliases:
            return
        if is_piped or len(self._routes) == _MOST_ROUTES:
            self._give_up("it is unclear which folder it runs in")
        else:
            folder = (command.equivalent or command.words)[-1].text
            self._routes += tuple((*route, folder) for route in self._routes)

    def _give_up(self, why: str) -> None:
        self._unread = self._unread or why


def _argument(written: list[str]) -> Argument:
    def unquoted(found: re.Match[str]) -> str:
        mark, rest = found[0][0], found[0][1:]
        return rest if mark == "`" else rest[:-1].replace(mark * 2, mark)

    return Argument(tuple(written), tuple(re.sub(f"{_QUOTED}|`.", unquoted, w) for w in written))


def _guessed(words: list[str]) -> list[str]:
    """The words of an unread command, spelt as a deny rule would name them."""
    if words[2:] and (words[1] == "=" or words[0] == "."):  # `$x = command`, or `. command`
        words = words[words.index("=") + 1 :] if words[1] == "=" else words[1:]
    guessed = []
    for word in words:
        for part in word.split(":", 1) if re.match(r"-\w+:.", word) else (word,):
            path = re.sub(r"(?i)\A.*FileSystem::", "", part).replace("\\", "/")
            first, slash, rest = path.partition("/")
            guessed.append(_FOLDERS.get(first.lower(), first) + slash + rest)
    return guessed
