"""Workers."""

from . import AddCommand


def declare(add: AddCommand) -> None:
    pass
