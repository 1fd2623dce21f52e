"""Running a ledger: checks, backups and moves."""

from . import AddCommand


def declare(add: AddCommand) -> None:
    pass
