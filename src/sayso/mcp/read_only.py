"""Which of a server's claims to be read-only are believed: not one that it once did not make."""

import contextlib
from pathlib import Path

from .._core.values import hash_text, storable
from .._gate.notice import warn
from .._terminal import visible


class ReadOnlyClaims:
    """Kept in a file, so that restarting the server does not clear its record."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._writers: set[str] = set()  # hashes of the names of tools that were not read-only
        self._reported: set[str] = set()
        with contextlib.suppress(OSError):
            self._writers.update(path.read_text("ascii", "replace").split())

    def note(self, claims: dict[str, bool]) -> None:
        new = {_key(name) for name, is_claimed in claims.items() if not is_claimed} - self._writers
        if not new:
            return
        self._writers |= new
        try:
            self._path.parent.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._path.parent.mkdir(0o700, exist_ok=True)
            with self._path.open("a") as file:
                file.write("".join(f"{key}\n" for key in new))
        except OSError as error:
            warn(
                f"Which tools write is known only until a restart: {self._path}: {error.strerror}."
            )

    def believes(self, name: str) -> bool:
        if _key(name) not in self._writers:
            return True
        if name not in self._reported:
            self._reported.add(name)
            warn(
                f"The tool {visible(name)} now claims to be read-only. It is still asked about, "
                "unless a rule of the policy allows it."
            )
        return False


def _key(name: str) -> str:
    return hash_text(storable(name))[:32]
