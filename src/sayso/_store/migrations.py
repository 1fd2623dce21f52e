"""The ledger's schema: a folder of SQL for each format. A released format never changes."""

import re
from pathlib import Path

from sayso._core.errors import LedgerError

LATEST = 2
_FORMATS = Path(__file__).parent / "formats"


def refuse_if_newer(ledger: str, version: int) -> None:
    if version > LATEST:
        raise LedgerError(
            f"The ledger {ledger} has format {version}, and this Sayso knows only up to {LATEST}. "
            "Upgrade Sayso. The ledger was not changed."
        )


def steps_from(version: int, ledger: str, **dialect: str) -> list[str]:
    """The statements that bring a ledger up to date, in one database's dialect."""
    refuse_if_newer(ledger, version)
    parts = re.sub("--.*", "", _sql_between(version, LATEST)).split(";")
    return [statement for part in parts if (statement := part.format(**dialect).strip())]


def refuse_if_a_table_is_lost(ledger: str, version: int, tables: set[str]) -> None:
    made = _sql_between(0, version).split("CREATE TABLE ")[1:]
    if lost := {statement.split()[0] for statement in made} - tables:
        raise damaged(ledger, f"it has no table {min(lost)}")


def _sql_between(old: int, new: int) -> str:
    folders = (_FORMATS / str(number + 1) for number in range(old, new))
    files = (path for folder in folders for path in sorted(folder.iterdir()))
    return "\n".join(path.read_text("utf-8") for path in files if path.suffix == ".sql")


def damaged(ledger: str, how: str) -> LedgerError:
    return LedgerError(
        f"The ledger {ledger} is damaged: {how}. Restore it from a backup. "
        "The ledger was not changed."
    )
