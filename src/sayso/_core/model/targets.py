"""The files that a call touches on the agent's machine."""

from sayso._core.record import Record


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
    links: dict[str, str] = {}  # noqa: RUF012 (msgspec copies it)
    projects: tuple[str, ...] = ()
    home: str = "/"
    own: tuple[str, ...] = ()  # Sayso's ledger, keys and policy
    is_patch: bool = False  # its `command` is a patch
    is_elsewhere: bool = False  # the tool's files are not on the agent's machine
    is_posix: bool = True  # false where PowerShell or `cmd.exe` reads its command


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
