"""Where sign-ins to remote servers are kept: in a private folder for each server."""

from pathlib import Path

import msgspec

from sayso._core.values import hash_text
from sayso._system.settings import data_folder


class Registration(msgspec.Struct, frozen=True):
    """How to sign in, for a server that does not let clients register themselves."""

    client_id: str | None = None
    client_secret: str | None = None
    issuer: str | None = None  # the only authorization server that may get the two above
    redirect_uri: str | None = None
    scopes: tuple[str, ...] | None = None
    resource: str | None = None


def folder_of(url: str) -> Path:
    return data_folder() / "sign-ins" / hash_text(url)[:32]


def registration_file(url: str) -> Path:
    return folder_of(url) / "registration.json"


def is_known(url: str) -> bool:
    """Whether someone has signed in to this server here, and has not signed out."""
    return registration_file(url).exists()
