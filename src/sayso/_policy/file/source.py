"""The policy file, read again whenever it changes."""

import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from sayso._core.errors import InvalidInput, NotFound, PolicyError
from sayso._policy.policy import Policy
from sayso._system.settings import config_folder, env
from sayso._system.text import decode_document

# File times are coarse, so a file this fresh may change again without a sign.
_SETTLED_NS = 2_000_000_000
_NO_POLICY = Policy()


class PolicySource:
    """Unless it is `quiet`, it logs each rule that does not work as it reads."""

    def __init__(self, path: str | os.PathLike[str] | None = None, *, quiet: bool = False) -> None:
        self._quiet = quiet
        chosen = path if path is not None else env("SAYSO_POLICY")
        default = config_folder() / "policy.toml"
        self._required = chosen is not None or os.path.lexists(default)
        self.path = default if chosen is None else Path(chosen).expanduser().absolute()
        self._name = str(self.path)
        self._lock = threading.Lock()
        self._stamp: tuple[int, ...] | None = None
        self._content: bytes | None = None
        self._policy = _NO_POLICY

    def current(self) -> Policy:
        """The policy as the file now stands. Raises `PolicyError` rather than guess."""
        with self._lock:
            try:
                return self._refresh()
            except OSError as error:
                if isinstance(error, FileNotFoundError) and not self._required:
                    return _NO_POLICY
                raise PolicyError(f"{self.path}: can't be read: {error.strerror}.") from None

    def _refresh(self) -> Policy:
        status = os.stat(self._name)  # noqa: PTH116 (on every call)
        self._required = True  # once seen, its absence is a fault and not a choice
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if stamp == self._stamp:
            return self._policy
        settled = time.time_ns() - status.st_ctime_ns > _SETTLED_NS
        content = self._read()
        if content != self._content:
            from .parsing import parse_policy

            self._policy = parse_policy(self._decode(content), str(self.path))
            self._content = content
            if not self._quiet:
                _log_flaws(self._policy)
        self._stamp = stamp if settled else None
        return self._policy

    def _read(self) -> bytes:
        content = self.path.read_bytes()
        # An editor empties a file before it writes it, and an empty policy forbids nothing.
        for _ in range(25):
            if content or not self._content:
                break
            time.sleep(0.01)
            content = self.path.read_bytes()
        return content

    def _decode(self, content: bytes) -> str:
        try:
            return decode_document(content, self._name)
        except InvalidInput as error:
            raise PolicyError(str(error)) from None


def _log_flaws(policy: Policy) -> None:
    for flaw in (*policy.flaws(), *misplaced_paths(policy)):
        import logging  # only now, since each hook would pay for it

        logging.getLogger("sayso").warning("%s", flaw)


def required_policy(path: str | os.PathLike[str] | None, *, quiet: bool = False) -> Policy:
    source = PolicySource(path, quiet=quiet)
    policy = source.current()
    if policy.version is None:
        raise NotFound(f"There is no policy at {source.path}. Name its file, or set SAYSO_POLICY.")
    return policy


def misplaced_paths(policy: Policy) -> Iterator[str]:
    """Allow rules whose path starts at the root, but only fits the working folder."""
    for rule in policy.rules:
        for pattern in rule.scope.paths if rule.scope and rule.effect == "allow" else ():
            first = pattern.text.split("/")[1] if pattern.text.startswith("/") else ""
            if first and os.path.lexists(first) and not os.path.lexists(f"/{first}"):
                yield (
                    f"Policy rule {rule.name!r} (line {rule.line}) allows {pattern.text!r}, and "
                    f"there is no /{first}. For the project's, write '.{pattern.text}'."
                )


def rule_warnings(
    source: PolicySource, server: str | None, tools: list[str], *, complete: bool
) -> list[str]:
    """The rules that seem meant for these tools, and match none."""
    try:
        return list(source.current().misnamed(server, tools, complete=complete))
    except PolicyError:
        return []
