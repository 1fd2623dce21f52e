"""The command line with which another program will start Sayso."""

import re
import shutil
import sys
import sysconfig
from pathlib import Path

from sayso._connect import is_server, ledger_url
from sayso._core.errors import InvalidInput
from sayso._store import is_postgres
from sayso._system.settings import config_folder, env, holds_password, read_token

# Without -P, Python would import from the working folder, where an agent can write.
_AS_MODULE = ["-P", "-m", "sayso"]


def program() -> list[str]:
    """The command that starts Sayso. It is a whole path, as a desktop app has its own PATH."""
    script = shutil.which("sayso", path=sysconfig.get_path("scripts"))
    return [script] if script else [sys.executable, *_AS_MODULE]


def after_program(words: list[str]) -> list[str] | None:
    """The arguments of a command line, if it starts Sayso."""
    for index, word in enumerate(words):
        if re.search(r"(^|[/\\])sayso(\.exe)?$", word, re.I) and (
            index == 0 or words[index + 1 : index + 2] in (["hook"], ["mcp"])
        ):
            return words[index + 1 :]
    return None


class Launch:
    """The flags that an installed entry gets.

    A flag that the user gave wins over the one in the entry, which wins over the default.
    """

    def __init__(
        self,
        *,
        url: str | None,
        policy: str | None,
        token_file: str | None,
        agent: str | None,
        wait: float | None,
        keep: float | None,
        starter: bool,
    ) -> None:
        self.url = ledger_url(url)
        if holds_password(self.url):
            raise InvalidInput(
                "The ledger's URL holds a password, which would be written into the file and "
                "show in `ps`. Leave it out, and keep it in ~/.pgpass."
            )
        if not (is_server(self.url) or is_postgres(self.url) or self.url.startswith("sqlite:///")):
            raise InvalidInput(
                "That is not a ledger's URL. Give --url sqlite:///FILE, postgresql://HOST/DB or a "
                "Sayso server's https://HOST."
            )
        if keep and not self.url.startswith("sqlite:///"):
            raise InvalidInput("--keep is for a SQLite ledger. On a shared one, use `sayso erase`.")
        if token_file:
            read_token(token_file)
        self.policy = _absolute(policy or env("SAYSO_POLICY") or config_folder() / "policy.toml")
        if policy and not starter and not self.policy.exists():
            raise InvalidInput(f"There is no policy file {self.policy}.")
        self._asked = {
            "--url": url and self.url,
            "--policy": policy and str(self.policy),
            "--token-file": token_file and str(_absolute(token_file)),
            "--agent": agent,
            "--wait": None if wait is None else f"{wait:.10g}",
            "--keep": None if keep is None else f"{keep / 86400:.10g}d" if keep else "forever",
        }
        # With the policy named, a lost file is an error. A server uses its own policy instead.
        has_policy = not is_server(self.url) and (starter or self.policy.exists())
        self._defaults = {"--url": self.url, "--policy": has_policy and str(self.policy)}
        self.uses_policy = False

    def flags(self, existing: list[str] | None, **defaults: str | None) -> list[str]:
        """The flags for an entry that has `existing` now, or for a new one if that is None."""
        words = list(existing or ())
        ours = {f"--{name}": value for name, value in defaults.items()} | self._defaults
        for chosen in (ours if existing is None else {}, self._asked):
            for flag, value in chosen.items():
                if isinstance(value, str) and value:
                    _set_flag(words, flag, value)
        is_new_server = (existing is None or self._asked["--url"]) and is_server(self.url)
        if is_new_server and not values_of(words, "--token-file"):
            raise InvalidInput(
                "A server needs an agent's token. Put one in a file (sayso token create NAME "
                "--role agent > FILE) and pass --token-file FILE."
            )
        self.uses_policy |= values_of(words, "--policy") == [str(self.policy)]
        return words


def values_of(words: list[str], flag: str) -> list[str]:
    return [
        words[index + 1] if word == flag else word.partition("=")[2]
        for index, word in enumerate(words)
        if (word == flag and index + 1 < len(words)) or word.startswith(f"{flag}=")
    ]


def _set_flag(words: list[str], flag: str, value: str) -> None:
    new = [f"{flag}={value}"] if value.startswith("-") else [flag, value]
    for index, word in enumerate(words):
        if word.partition("=")[0] == flag:
            words[index : index + (2 if word == flag else 1)] = new
            return
    words += new


def _absolute(path: str | Path) -> Path:
    return Path(path).expanduser().absolute()
