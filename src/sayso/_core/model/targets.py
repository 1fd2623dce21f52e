"""The files that a call touches on the agent's machine."""

from collections.abc import Iterable
from typing import Literal, get_args

from sayso._core.record import Record

# What a command does, from the most harmless to the least.
Does = Literal["read", "write", "run", "network", "unknown", "irreversible"]
DOES: tuple[Does, ...] = get_args(Does)


def worst(effects: Iterable[Does]) -> Does:
    return max(effects, key=DOES.index)


class Kind(Record, frozen=True, kw_only=True):
    """A class of calls that a person can say "always" to, such as `npm test` in one project."""

    key: str  # a hash of all that must stay the same
    words: str


class Action(Record, frozen=True, kw_only=True, omit_defaults=True):
    """What one simple command of a command line does."""

    text: str
    does: Does
    why: str  # a sentence about it, with no full stop
    kinds: tuple[Kind, ...] = ()  # "always" must cover them all. With none, it never does
    writes: tuple[str, ...] = ()  # the files and folders that its words say it changes
    asks: bool = False  # in an explanation: a person is asked because of this command


class CallExplanation(Record, frozen=True, kw_only=True):
    """For a card: which parts of a command ask, and what "always" would let pass.

    Either `always` says what would pass from now on, or `once` says why nothing would.
    """

    parts: tuple[Action, ...] = ()
    kinds: tuple[Kind, ...] = ()
    always: str | None = None
    once: str | None = None


class Touch(Record, frozen=True, kw_only=True, omit_defaults=True):
    """The files of one command in a chain, or of one argument. Every path is absolute."""

    paths: tuple[str, ...] = ()  # with `..`, `~` and links resolved
    also: tuple[str, ...] = ()  # more paths that a deny rule matches, such as unresolved links
    folders: tuple[str, ...] = ()  # where a command runs; an allow rule must match these too
    trees: tuple[str, ...] = ()  # folders whose contents it reads or changes
    credentials: tuple[str, ...] = ()  # files such as `.env`, named or in one of those folders
    doubt: str | None = None


class Targets(Record, frozen=True, kw_only=True, omit_defaults=True):
    """The files that a call touches.

    The agent's process finds them, because the policy may be evaluated on another machine.
    """

    basis: str = ""  # a hash of the arguments that they were found from
    touches: tuple[Touch, ...] = ()
    actions: tuple[Action, ...] = ()  # of a command line: one for each touch
    links: dict[str, str] = {}  # noqa: RUF012 (msgspec copies it)
    projects: tuple[str, ...] = ()
    home: str = "/"
    own: tuple[str, ...] = ()  # Sayso's ledger, keys and policy
    is_patch: bool = False  # its `command` is a patch
    is_elsewhere: bool = False  # the tool's files are not on the agent's machine
    is_posix: bool = True  # false where PowerShell or `cmd.exe` reads its command
    is_powershell: bool = False  # it is known to be PowerShell
    # For a call that only reads the files as they are now: a mark of the machine that has them.
    read_on: str | None = None

    def is_in_project(self, path: str) -> bool:
        """A project that holds the home folder would be every file, so it counts as none."""
        return any(_holds(each, path) and not _holds(each, self.home) for each in self.projects)


def _holds(folder: str, path: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def redirections(old: Targets | None, new: Targets | None) -> list[str]:
    """Up to five symbolic links that make the same arguments mean other files than before."""
    if old is None or new is None or old.basis != new.basis:
        return []
    named = {path for touch in new.touches for path in touch.paths}
    return [
        f"{path} now leads to {new.links.get(path, 'itself, and is no longer a link')}"
        for path in sorted(old.links.keys() | new.links.keys())
        if old.links.get(path) != new.links.get(path) and (path in new.links or path in named)
    ][:5]
