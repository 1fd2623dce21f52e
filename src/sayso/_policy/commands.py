"""Matching the words of one command."""

from collections.abc import Iterator

from .._core.errors import InvalidInput
from .globs import ANY_NUMBER, fits, fits_one, has_wildcard
from .shell import KEYWORDS, read_script

Argv = tuple[str, ...]

_SHELLS = frozenset({"sh", "bash", "dash", "zsh", "ksh", "fish", "su"})
# Programs that run the command in their arguments.
# fmt: off
_WRAPPERS = KEYWORDS - {"for", "select", "case", "in"} | {
    "!", "{", "builtin", "busybox", "command", "doas", "env", "exec", "find", "flock", "ionice",
    "nice", "nohup", "npx", "pipx", "poetry", "sayso", "setsid", "stdbuf", "strace", "sudo",
    "timeout", "uv", "uvx", "watch", "xargs",
}
# fmt: on
_FURTHEST = 40  # words into a wrapper's arguments
_DEEPEST = 3


class CommandPattern:
    """A glob for each word. `**`, or a last `*`, stands for any number of words."""

    def __init__(self, pattern: str) -> None:
        words = _split(pattern)
        if joints := [word for word in pattern.split() if word in ("&&", "||", "|", ";")]:
            raise InvalidInput(
                f"command {pattern!r} holds {joints[0]!r}, but each command of a chain is matched "
                'by itself. List them, as in command = ["make", "make test"].'
            )
        self._words = (*words[:-1], ANY_NUMBER) if words[-1] == "*" else tuple(words)
        name = program_of(self._words)
        self._program = _as_prefix(words[0]) if has_wildcard(name) else name

    def matches(self, argv: Argv) -> bool:
        return bool(argv) and fits_one(self._words[0], argv[0]) and fits(self._words, argv)

    def may_match(self, argv: Argv) -> bool:
        """Whether it matches but for more words, as `git push` does `git -C x push origin`."""
        if not argv or not fits_one(self._program, argv[0]):
            return False
        words = [self._program]
        for word in self._words[1:]:  # an option means the same wherever it stands
            words += (ANY_NUMBER, word) if word.startswith("-") else (_as_prefix(word),)
        words.append(ANY_NUMBER)
        return fits(words, argv) or any(
            fits((*words[:at], "-*", ANY_NUMBER, *words[at:]), argv)
            for at in range(1, len(words))
            if ANY_NUMBER not in words[at - 1 : at + 1]
        )


class Disguises:
    """All that a command may come down to: `sudo /bin/rm x` and `sh -c 'rm x'` are `rm x` too."""

    def __init__(self, argv: Argv) -> None:
        self.doubt: str | None = None
        self.scripted: list[Argv] = []  # the commands in the text that it hands to a shell
        self.forms = list(dict.fromkeys(self._unwrapped(argv, 0)))

    def _unwrapped(self, argv: Argv, depth: int) -> Iterator[Argv]:
        if not argv:
            return
        first = program_of(argv)
        wraps = first in _WRAPPERS or first.startswith("python") or "=" in argv[0]
        for at in range(min(len(argv), _FURTHEST) if wraps else 1):
            program, rest = program_of(argv[at:]), argv[at + 1 :]
            yield argv[at:]
            yield (program, *rest)
            if (text := _script_in(program, rest)) is None:
                continue
            if depth == _DEEPEST or len(self.scripted) > _FURTHEST:
                self.doubt = "it nests commands too deeply"
                continue
            script = read_script(text)
            self.doubt = self.doubt or script.doubt
            for command in script.commands:
                self.scripted.append(command.argv + command.redirected)
                yield from self._unwrapped(command.argv, depth + 1)


def program_of(argv: Argv) -> str:
    """In lower case, since macOS and Windows find a program by any."""
    return argv[0].rpartition("/")[2].lower().removesuffix(".exe") if argv else ""


def _as_prefix(word: str) -> str:
    """In Claude Code's own rules, `git push:*` is any push."""
    return f"{word[:-2]}*" if word.endswith(":*") else word


def _script_in(program: str, arguments: Argv) -> str | None:
    if program == "eval":
        return " ".join(arguments)
    if program not in _SHELLS:
        return None
    for at, word in enumerate(arguments):
        if word[:1] == "-" and word[1:].isalpha() and "c" in word:
            return next((text for text in arguments[at + 1 :] if text[:1] != "-"), "")
    return "" if all(word[:1] == "-" for word in arguments) else None  # it reads its input


def _split(pattern: str) -> list[str]:
    if not any(character in pattern for character in "'\"\\"):
        return pattern.split()
    import shlex

    try:
        return shlex.split(pattern)
    except ValueError as error:
        raise InvalidInput(f"the command can't be split into words: {error}") from None
