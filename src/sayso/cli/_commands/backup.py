"""The commands that copy a ledger: backup, restore and move."""

import shlex
from argparse import Namespace
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from sayso._connect import is_server, ledger_url
from sayso._core.errors import InvalidInput
from sayso._ledger.access import Actor
from sayso._ledger.local import LocalLedger
from sayso._ledger.maintenance import backups
from sayso._ledger.maintenance.after_restore import mark_restored
from sayso._receipts.jws import TrustedKeys
from sayso._receipts.period import ALL_TIME
from sayso._receipts.verify.export import verify_export
from sayso._receipts.verify.findings import Findings
from sayso._receipts.verify.lines import from_line
from sayso._system.settings import env, os_user
from sayso.cli._display.output import count, paint, print_json
from sayso.cli._display.progress import Progress
from sayso.cli.command import Flag, OneOf, command, switch
from sayso.cli.ledger import database_url, open_database

from .verify import counted, print_findings


@command(
    "backup",
    "copy the ledger to a file, while it is in use",
    Flag("file", help="a new file, or a folder to put one in"),
)
def backup(options: Namespace) -> None:
    url, file = database_url(options.url, "backup"), Path(options.file).expanduser()
    if file.is_dir() or options.file.endswith("/"):
        file /= f"sayso-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.db"
    with open_database(url) as ledger, Progress("Copying rows") as progress:
        made = backups.back_up(ledger.database, url, file, os_user(), progress.advance)
    if options.json:
        print_json(made)
        return
    size = f"{made.size / 1e6:,.1f} MB"
    print(paint(f"Backed up {count(made.calls, 'call')} to {made.file} ({size}).", "green"))
    print(paint(f"To restore it you also need the key. Keep it apart: {made.key_file}", None))


@command(
    "restore",
    "restore a backup; its open calls become unknown",
    OneOf(
        Flag("file", nargs="?", help="what `sayso backup` made"),
        switch(
            "--in-place", help="the ledger was restored by other means: only make it safe to use"
        ),
        required=True,
    ),
    switch("--replace", help="take the place of a SQLite ledger, which is kept"),
    switch("--keep-tokens", help="keep API tokens, even those that were revoked after the backup"),
)
def restore(options: Namespace) -> None:
    aside = None
    if options.in_place:
        with open_database(database_url(options.url, "restore")) as ledger:
            restored = mark_restored(ledger.database, os_user(), keep_tokens=options.keep_tokens)
    else:
        if is_server(url := ledger_url(options.url)):
            raise InvalidInput("A restore needs the database's URL, not a server's. Set --url.")
        with Progress("Copying rows") as progress:
            restored, aside = backups.restore(
                Path(options.file).expanduser(),
                url,
                os_user(),
                progress.advance,
                replace=options.replace,
                keep_tokens=options.keep_tokens,
            )
    if options.json:
        print_json(msgspec.to_builtins(restored) | {"replaced": aside and str(aside)})
        return
    print(paint("The ledger is restored. No approval from before can be used.", "green"))
    if aside:
        print(paint(f"The ledger that it replaced is now {aside}.", None))
    if restored.unknown_calls:
        calls = count(restored.unknown_calls, "open call")
        print(f"- {calls} may have run since. Check and settle: sayso log --state unknown")
    if restored.revoked_grants:
        print(f"- Revoked {count(restored.revoked_grants, 'grant')}.")
    if restored.ended_credentials:
        kinds = "sessions and links" if options.keep_tokens else "tokens, sessions and links"
        print(f"- Ended {restored.ended_credentials:,} {kinds}. Make new ones: sayso token --help")
    print("- Check what was done after the backup: pauses, and changes to people or passkeys.")


@command(
    "move",
    "move a SQLite ledger to PostgreSQL, and verify it",
    Flag("target", metavar="URL", help="an empty database: postgresql://HOST/DB"),
)
def move(options: Namespace) -> int:
    url = database_url(options.url, "move")
    with open_database(url) as ledger, Progress("Copying and comparing") as progress:
        if url.startswith("sqlite:///"):
            progress.total = 2 * backups.rows_in(url)
        moved = backups.move(ledger.database, url, options.target, os_user(), progress.advance)
    findings = _verify(options.target, Path(moved.key_file))
    if options.json:
        print_json(msgspec.to_builtins(moved) | {"verified": findings})
        return int(not findings.ok)
    rows = f"{count(sum(moved.rows.values()), 'row')} of {count(len(moved.rows), 'table')}"
    print(paint(f"Copied {rows} to {moved.to}, and all read back the same.", "green"))
    print_findings(findings)
    print("The SQLite file now refuses every write. Start Sayso with SAYSO_URL at the new ledger,")
    key = (
        "the same SAYSO_KEY"
        if env("SAYSO_KEY")
        else f"SAYSO_KEY_FILE={shlex.quote(moved.key_file)}"
    )
    print(paint(f"and {key}", None))
    return int(not findings.ok)


def _verify(url: str, key_file: Path) -> Findings:
    with (
        closing(backups.open_with_key(url, key_file)) as database,
        Progress("Verifying") as progress,
    ):
        ledger = LocalLedger(database, Actor())
        lines = counted(ledger.audit.export(ALL_TIME), progress)
        return verify_export(map(from_line, lines), TrustedKeys(ledger.public_keys()))
