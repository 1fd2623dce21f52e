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
    folders = (_FORMATS / str(n + 1) for n in range(version, LATEST))
    texts = (path.read_text("utf-8") for folder in folders for path in sorted(folder.glob("*.sql")))
    parts = (part for text in texts for part in re.sub("--.*", "", text).split(";"))
    return [statement for part in parts if (statement := part.format(**dialect).strip())]


def refuse_if_a_table_is_lost(ledger: str, version: int, tables: set[str]) -> None:
    folders = (_FORMATS / str(n + 1) for n in range(version))
    text = "".join(
        path.read_text("utf-8")
        for folder in folders
        for path in folder.iterdir()
        if path.suffix == ".sql"
    )
    if lost := {part.split()[0] for part in text.split("CREATE TABLE ")[1:]} - tables:
        raise damaged(ledger, f"it has no table {min(lost)}")


def damaged(ledger: str, how: str) -> LedgerError:
    return LedgerError(
        f"The ledger {ledger} is damaged: {how}. Restore it from a backup. "
        "The ledger was not changed."
    )
