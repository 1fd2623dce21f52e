"""Files that hold credentials, going by their names, and whether a search would read one."""

# pathlib is several times slower, and this runs on every search.
# ruff: noqa: PTH114, PTH119

import os
import re
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from .agent_files import SIGN_INS

# fmt: off
_NAMES = frozenset({
    ".env", ".envrc", ".dev.vars", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf",
    ".git-credentials", ".htpasswd", ".vault-token", ".s3cfg", ".boto", ".dockercfg", "kubeconfig",
    "credentials", "credentials.json", ".credentials.json", "credentials.toml", ".secrets",
    "secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml",
    "application_default_credentials.json", "oauth.sqlite3",
})
_STARTS = (".env.", ".env-", ".env_", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
_ENDINGS = (
    ".env", ".pem", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".kdbx", ".token",
    ".tfvars", ".tfstate", ".tfstate.backup", "/.kube/config", "/.docker/config.json",
    "/gh/hosts.yml", *SIGN_INS,
)
_JSON_STARTS = ("service-account", "service_account", "serviceaccount", "client_secret")
_HARMLESS = (".example", ".sample", ".template", ".dist", ".pub", ".md", ".ts", ".js", ".py")
# Other people's code, with their certificates and test keys.
_NOT_SEARCHED = frozenset({".git", "node_modules", "site-packages", "__pycache__"})
# fmt: on
_MOST_ENTRIES = 300_000
_GIT_SECONDS = 5
_LINK = 1 << 29  # Windows sets this bit in the tag of a symbolic link or a junction


class Search(NamedTuple):
    """Which of a folder's files a program reads."""

    globs: tuple[str, ...] = ()  # if there are any, only these, even where git ignores them
    skips_ignored: bool = False
    opens_links: bool = False  # a link could lead to any file, so it counts as a credential


def is_credential_file(path: str) -> bool:
    path = path.casefold()
    name = path.rpartition("/")[2]
    if name.endswith(_HARMLESS):
        return False
    return (
        name in _NAMES
        or name.startswith(_STARTS)
        or path.endswith(_ENDINGS)
        or (name.startswith(_JSON_STARTS) and name.endswith(".json"))
        or ("/.ssh/" in path and name not in ("config", "known_hosts"))
    )


def credential_in(folder: str, search: Search) -> str | None:
    """One such file that the search would read, or the folder if it is too large to tell."""
    found = []
    for count, path in enumerate(_files_in(folder)):
        if count == _MOST_ENTRIES:
            return folder
        if search.opens_links and path.endswith(os.sep):
            return path  # Windows PowerShell goes on into a linked folder
        is_link = search.opens_links and os.path.islink(path)
        is_risky = is_link or is_credential_file(path.replace(os.sep, "/"))
        if is_risky and _is_sought(path, search.globs) and not _holds_only_settings(path):
            found.append(path)
    if found and search.skips_ignored and not search.globs:
        ignored = _ignored_by_git(folder, found)
        found = [path for path in found if path not in ignored]
    return min(found, default=None)


def _holds_only_settings(path: str) -> bool:
    """Many projects commit these two with no secret in them, and every search would then ask."""
    if os.path.basename(path) not in (".npmrc", ".envrc") or os.path.islink(path):
        return False
    secret = rb"(?i)auth|token|pass|key|://[^/\s]*@" if path.endswith(".npmrc") else rb"="
    try:
        return Path(path).is_file() and not re.search(secret, Path(path).read_bytes())
    except OSError:
        return False


def _files_in(folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in _NOT_SEARCHED]
        yield from (f"{parent}{os.sep}{name}" for name in names)
        if sys.platform == "win32":
            inner = (f"{parent}{os.sep}{name}" for name in folders)
            yield from (each + os.sep for each in inner if os.lstat(each).st_reparse_tag & _LINK)


def _is_sought(path: str, globs: tuple[str, ...]) -> bool:
    name = os.path.basename(path).lower()
    return not globs or any(
        fnmatchcase(name, each.rpartition("/")[2] or "*")
        for glob in globs
        for each in _without_braces(glob.lower())
    )


def _without_braces(glob: str) -> list[str]:
    front, opening, rest = glob.partition("{")
    choices, _, back = rest.partition("}")
    # Programs read `[^a]` and `[[:alpha:]]` differently from `fnmatch`.
    if "{" in rest or re.search(r"[\\[]", glob) or (not opening and ("," in glob or " " in glob)):
        return ["*"]
    return [front + choice + back for choice in choices.split(",")]


def _ignored_by_git(folder: str, paths: list[str]) -> set[str]:
    import subprocess

    from sayso._system.programs import command_for

    # A repository's own settings could otherwise name a program for git to start.
    command = ["git", "-c", "core.fsmonitor=false", "-C", folder, "check-ignore", "-z", "--stdin"]
    given = b"\0".join(map(os.fsencode, paths))
    try:
        done = subprocess.run(
            command_for(command), input=given, capture_output=True, timeout=_GIT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return set()
    return set(map(os.fsdecode, done.stdout.split(b"\0")))
