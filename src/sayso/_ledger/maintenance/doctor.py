"""What `sayso doctor` checks in a database, its key and its calls."""

import shutil
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Literal

from sayso._core.durations import roughly
from sayso._core.errors import Error
from sayso._core.model.call import State
from sayso._core.record import Record
from sayso._core.rules.pauses import describe_pause
from sayso._ledger import signers
from sayso._ledger.access import Actor
from sayso._ledger.audit.service import LocalAudit
from sayso._ledger.database import Database
from sayso._ledger.tables import calls, journal, pauses
from sayso._receipts.jws import TrustedKeys
from sayso._receipts.period import ALL_TIME
from sayso._receipts.receipt import receipt_of
from sayso._receipts.verify.receipt import receipt_problems
from sayso._store import open_store
from sayso._store.sqlite import file as ledger_file
from sayso._system.files import anyone_may

from .stats import stats

_LITTLE_SPACE = 500_000_000
_QUICKLY_CHECKED = 1_000_000_000
_LATEST = 100
_MOST_SKEW = 5.0
_OLD_BACKUP = timedelta(days=7)
_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "9p", "fuse.sshfs", "ceph", "glusterfs", "lustre")


class Check(Record, frozen=True, kw_only=True):
    name: str
    status: Literal["ok", "warning", "failed"]
    message: str


def ok(name: str, message: str) -> Check:
    return Check(name=name, status="ok", message=message)


def warning(name: str, message: str) -> Check:
    return Check(name=name, status="warning", message=message)


def failed(name: str, message: str) -> Check:
    return Check(name=name, status="failed", message=message)


def guarded(name: str, checks: Callable[[], Iterator[Check]]) -> Iterator[Check]:
    """Run checks, and turn an error into a failed check so that the later ones still run."""
    try:
        yield from checks()
    except Error as error:
        yield failed(name, str(error))


def check_database(url: str, **more: Callable[[Database], Iterator[Check]]) -> Iterator[Check]:
    """Check a ledger's storage, key, receipts, calls and backups, then run the checks in `more`."""
    store = open_store(url)
    if store.is_file:
        yield from guarded("ledger", lambda: check_file(ledger_file.path_of(url)))
    try:
        database = Database(store)
    except Error as error:
        yield failed("key", str(error))
        return
    parts = {} if store.is_file else {"ledger": check_postgres}
    parts |= {"key": check_key, "receipts": check_receipts, "calls": check_calls}
    with closing(database):
        for name, part in (*parts.items(), ("backup", check_backups), *more.items()):
            yield from guarded(name, partial(part, database))


def check_file(path: Path) -> Iterator[Check]:
    size = path.stat().st_size
    with ledger_file.opened(path) as file:
        if moved_to := ledger_file.successor(file):
            yield failed("ledger", f"{path} was moved to {moved_to}. Point SAYSO_URL there.")
        elif ledger_file.is_backup(file):
            yield failed("ledger", f"{path} {ledger_file.IS_A_BACKUP}")
        elif size < _QUICKLY_CHECKED and (damage := ledger_file.damage(file)):
            yield failed("ledger", f"{path} is damaged ({damage}). Run: sayso restore")
        else:
            yield ok("ledger", f"SQLite, {path}, {size / 1e6:,.1f} MB")
    if anyone_may(path, stat.S_IWOTH):
        yield failed(
            "access", f"Any account can write the ledger, and so approve. chmod 600 {path}"
        )
    elif anyone_may(path, stat.S_IROTH) and anyone_may(path.parent, stat.S_IXOTH):
        yield warning("access", f"Any account can read the ledger. Run: chmod 600 {path}")
    elif sys.platform == "win32" and not path.is_relative_to(Path.home().resolve()):
        yield warning(
            "access",
            "The ledger is outside your profile, where other accounts can often write, and so "
            f'approve. To see who can: icacls "{path.parent}"',
        )
    free, kind = shutil.disk_usage(path).free, _file_system(path)
    if kind.startswith(_NETWORK_FILE_SYSTEMS):
        yield failed(
            "disk", f"SQLite's locks don't hold on {kind}. Use a local disk or PostgreSQL."
        )
    elif kind in ("tmpfs", "ramfs"):
        yield warning("disk", "The ledger is in memory, and a reboot loses it. Put it on a disk.")
    elif free < _LITTLE_SPACE:
        yield warning("disk", f"Only {free / 1e6:,.0f} MB are free. On a full disk no call runs.")
    else:
        yield ok("disk", f"{free / 1e9:,.1f} GB free")


def _file_system(path: Path) -> str:
    """The type of the file system that holds `path`. It is empty where that is unknown."""
    if path.drive.startswith("\\\\"):  # on Windows, a mapped drive also resolves to its share
        return "smb"
    try:
        mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    except OSError:
        return ""
    above = [(point, kind) for _, point, kind, *_ in mounts if path.is_relative_to(point)]
    return max(reversed(above), key=lambda mount: len(mount[0]), default=("", ""))[1]


def check_postgres(database: Database) -> Iterator[Check]:
    with database.read() as reading:
        [(version, name, fsync, read_only)] = reading.select(
            "SELECT current_setting('server_version'), current_database()::text,"
            " current_setting('fsync'), current_setting('transaction_read_only')"
        )
        now = reading.now()
    if read_only == "on":
        yield failed("ledger", f"{name} is read-only. Point SAYSO_URL at the primary.")
    elif fsync == "off":
        yield failed("ledger", "With fsync off, a crash can revive a spent approval. Turn it on.")
    else:
        yield ok("ledger", f"PostgreSQL {version.split()[0]}, database {name}")
    yield check_clock(now)


def check_clock(theirs: datetime) -> Check:
    skew = abs((datetime.now(UTC) - theirs).total_seconds())
    if skew > _MOST_SKEW:
        return warning("clock", f"This machine and the ledger are {roughly(skew)} apart. Run NTP.")
    return ok("clock", "agrees with the ledger's")


def check_key(database: Database) -> Iterator[Check]:
    keys = database.keys
    if signers.public_keys(database.store, keys) != keys.public():
        yield warning("key", f"It was rotated on another machine. Copy that key to {keys.place}.")
    else:
        yield ok("key", f"{keys.id}, in {keys.place}")


def check_receipts(database: Database) -> Iterator[Check]:
    keys = TrustedKeys(signers.public_keys(database.store, database.keys))
    with database.read() as reading:
        trails = journal.latest_trails(reading, _LATEST)
    for _, call_id, call, signature, events, _ in trails:
        if not call or any(
            receipt_problems(receipt_of(database.keys, call, signature, events), keys)
        ):
            yield failed("receipts", f"That of call {call_id} fails. Run: sayso verify")
            return
    yield ok("receipts", f"the latest {len(trails)} verify" if trails else "none yet")


def check_calls(database: Database) -> Iterator[Check]:
    now = stats(database)
    pending = f"{now.calls['pending']:,} pending"
    if now.calls["pending"]:
        pending += f", the oldest for {roughly(now.oldest_pending)}"
    if unknown := now.calls["unknown"]:
        yield warning("calls", f"{unknown:,} to check and settle: sayso log --state unknown")
    else:
        yield ok("calls", pending)
    with database.read() as reading:
        in_force, damaged = pauses.in_force(reading), calls.ids_set_aside(reading)
        approved = calls.newest(reading, state=State.APPROVED, limit=500)
    if damaged:
        listed = ", ".join(damaged[:5])
        yield failed("records", f"{len(damaged):,} damaged and set aside, never to run: {listed}")
    for pause in in_force:
        yield warning("pause", f"{pause.by} paused {describe_pause(pause)}. See: sayso pause list")
    if tools := sorted({call.name for call in approved if call.waiting_for_worker}):
        yield warning("workers", f"Approved calls wait for a worker that has {', '.join(tools)}.")


def check_backups(database: Database) -> Iterator[Check]:
    """Check the last backup's age. Say nothing if there is none, as other tools may make them."""
    for made in LocalAudit(database, Actor()).changes("backup_made", ALL_TIME, 1):
        age = datetime.now(UTC) - made.at
        said = f"the last was made {roughly(age.total_seconds())} ago"
        is_recent = age < _OLD_BACKUP
        yield ok("backup", said) if is_recent else warning("backup", f"{said}: sayso backup")
