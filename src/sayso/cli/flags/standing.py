"""Grants and the stop switch."""

from . import AddCommand


def declare(add: AddCommand) -> None:
    pass
