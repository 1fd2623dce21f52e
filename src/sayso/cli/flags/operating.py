"""Running a ledger: checks, backups and moves."""

from . import AddCommand


def declare(add: AddCommand) -> None:
    doctor = add(
        "doctor", "doctor:doctor", "check the set-up and what is gated, and say what to mend"
    )
    doctor.add_argument(
        "--policy", metavar="FILE", help="the policy to check (default: $SAYSO_POLICY)"
    )

    backup = add("backup", "backup:backup", "copy the ledger to a file, while it is in use")
    backup.add_argument("file", help="a new file, or a folder to put one in")

    restore = add("restore", "backup:restore", "restore a backup; its open calls become unknown")
    source = restore.add_mutually_exclusive_group(required=True)
    source.add_argument("file", nargs="?", help="what `sayso backup` made")
    source.add_argument(
        "--in-place",
        action="store_true",
        help="the ledger was restored by other means: only make it safe to use",
    )
    restore.add_argument(
        "--replace", action="store_true", help="take the place of a SQLite ledger, which is kept"
    )
    restore.add_argument(
        "--keep-tokens",
        action="store_true",
        help="keep API tokens, even those that were revoked after the backup",
    )

    move = add("move", "backup:move", "move a SQLite ledger to PostgreSQL, and verify it")
    move.add_argument("target", metavar="URL", help="an empty database: postgresql://HOST/DB")
