"""Settings from the environment, and the default folders for Sayso's files."""

import os
import re
import sys
from pathlib import Path

from sayso._core.errors import InvalidInput

from .text import decode


def env(name: str) -> str | None:
    return os.environ.get(name) or None


def default_url() -> str:
    return f"sqlite:///{data_folder() / 'ledger.db'}"


def public_url() -> str | None:
    """Where people reach the inbox, with no slash at the end, so that a path can follow."""
    return (env("SAYSO_PUBLIC_URL") or "").strip().rstrip("/") or None


def how_to_set(name: str, value: str) -> str:
    """The command that sets a variable, in this system's usual shell."""
    if sys.platform == "win32":
        return "$env:{} = '{}'".format(name, value.replace("'", "''"))
    import shlex

    return f"export {name}={shlex.quote(value)}"


def read_token(path: str) -> str:
    """Read a token from a file, for programs that are started without the user's environment."""
    try:
        token = decode(Path(path).expanduser().read_bytes(), "replace").strip()
    except OSError as error:
        raise InvalidInput(f"The token file {path} can't be read: {error.strerror}.") from None
    if not token:
        raise InvalidInput(f"The token file {path} is empty.")
    return token


def holds_password(url: str) -> bool:
    return re.search(r"://[^/@]*:[^/@]*@|[?&](ssl)?password=", url) is not None


def without_password(url: str) -> str:
    url = re.sub(r"(://[^:/@]*):[^@]*@", r"\1:PASSWORD@", url)
    return re.sub(r"([?&]\w*password=)[^&]*", r"\1PASSWORD", url)


def data_folder() -> Path:
    return _folder("XDG_DATA_HOME", ".local/share", "LOCALAPPDATA")


def config_folder() -> Path:
    return _folder("XDG_CONFIG_HOME", ".config", "APPDATA")


def _folder(xdg: str, under_home: str, windows: str) -> Path:
    for chosen in (env(xdg), env(windows) if sys.platform == "win32" else None):
        # Ignore a relative path. It would lead into the working folder, where an agent can write.
        if chosen and Path(chosen).is_absolute():
            return Path(chosen, "sayso")
    return Path.home() / under_home / "sayso"


def os_user() -> str:
    """The account that runs this process. Unlike `$USER`, the process can't choose it."""
    if sys.platform == "win32":
        return os.getlogin()
    import pwd

    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"uid {os.getuid()}"
