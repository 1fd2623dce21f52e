"""Backing a ledger up, restoring it, and moving it from SQLite to PostgreSQL.

A backup of either database is one SQLite file. It never holds the key file.
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sayso._core.errors import Conflict, InvalidInput, LedgerError, NotFound
from sayso._core.lifecycle.transitions import WAITING
from sayso._core.model.call import State
from sayso._core.record import Record
from sayso._ledger.database import Database
from sayso._ledger.tables import calls, changelog
from sayso._store import is_postgres, migrations, open_store
from sayso._store.sqlite import file as ledger_file
from sayso._store.sqlite.store import SQLiteStore
from sayso._system.files import copy_access, move_into_place

from .after_restore import Restored, Restrictions, mark_restored, restrictions_in

Advance = Callable[[int], None]


class Backup(Record, frozen=True, kw_only=True):
    file: str
    calls: int
    size: int
    key_file: str


class Moved(Record, frozen=True, kw_only=True):
    to: str
    rows: dict[str, int]
    key_file: str


def back_up(database: Database, url: str, file: Path, by: str, advance: Advance) -> Backup:
    """Write a snapshot of the ledger to a new file. Agents and servers can keep running."""
    if file.exists():
        raise Conflict(f"{file} exists, and a backup never overwrites. Give a new name.")
    database.checkpoints.catch_up()
    with _draft(file.parent) as draft:
        if _is_file(url):
            _copy_file(ledger_file.path_of(url), draft)
        else:
            from sayso._store import copying

            SQLiteStore(f"sqlite:///{draft}").close()
            with copying.transaction(url, snapshot=True) as source, ledger_file.opened(draft) as to:
                to.execute("PRAGMA journal_mode = DELETE")  # so that it stays one file
                copying.to_file(source, to, advance)
        with ledger_file.opened(draft) as copy:
            if damage := ledger_file.damage(copy):
                raise LedgerError(f"The backup came out damaged ({damage}), and was not kept.")
            if moved_to := ledger_file.successor(copy):
                raise Conflict(f"This ledger was moved to {moved_to}. Back that one up.")
            calls = ledger_file.count(copy, "calls")
            ledger_file.guard_backup(copy)
        move_into_place(draft, file)
    try:
        with database.write() as writing:
            changelog.record(writing, "backup_made", by, file=file.name, calls=calls)
    except LedgerError as error:
        raise LedgerError(f"{file} is whole, but its making was not recorded. {error}") from error
    return Backup(
        file=str(file), calls=calls, size=file.stat().st_size, key_file=database.keys.place
    )


def restore(
    file: Path, url: str, by: str, advance: Advance, *, replace: bool, keep_tokens: bool
) -> tuple[Restored, Path | None]:
    """Restore a backup. Also returns where the SQLite file that it replaced was kept, if any.

    Open calls are marked as unknown in a draft copy first, so an old approval can never be claimed.
    """
    if not file.is_file():
        raise NotFound(f"There is no backup at {file}.")
    if not _is_file(url):
        return _restore_to_postgres(file, url, by, advance, keep_tokens=keep_tokens), None
    path = ledger_file.path_of(url)
    if path.exists():
        if not replace:
            raise Conflict(f"There is a ledger at {path}. Add --replace, which keeps a copy of it.")
        ledger_file.refuse_if_in_use(path)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _draft(path.parent) as draft:
        key_file = path.with_name(f"{path.name}.key")
        later = restrictions_in(path)
        restored = _prepare(file, draft, key_file, by, keep_tokens=keep_tokens, later=later)
        if path.exists():
            ledger_file.refuse_if_in_use(path)
            copy_access(path, draft)
        aside = ledger_file.set_aside(path)
        move_into_place(draft, path)
    return restored, aside


def _restore_to_postgres(
    file: Path, url: str, by: str, advance: Advance, *, keep_tokens: bool
) -> Restored:
    with closing(open_store(url)) as store, _draft(None) as draft:
        from sayso._store import copying

        restored = _prepare(file, draft, store.key_file, by, keep_tokens=keep_tokens)
        with ledger_file.opened(draft) as source, copying.transaction(url) as target:
            copying.to_postgres(source, target, advance)
    return restored


def _prepare(
    file: Path,
    draft: Path,
    key_file: Path,
    by: str,
    *,
    keep_tokens: bool,
    later: Restrictions | None = None,
) -> Restored:
    """Check a backup, copy it to `draft`, and make that copy safe to use."""
    with ledger_file.opened(file, mode="ro") as backup:
        if not {"calls", "journal"} <= {table.name for table in ledger_file.tables(backup)}:
            raise InvalidInput(f"{file} is not a backup that `sayso backup` made.")
        # SQLite fills a last page that is cut short with zeros, and may not notice.
        is_cut = file.stat().st_size % backup.execute("PRAGMA page_size").fetchone()[0]
        if damage := "it is cut short" if is_cut else ledger_file.damage(backup):
            raise LedgerError(f"{file} is damaged ({damage}). Use another backup.")
        migrations.refuse_if_newer(str(file), backup.execute("PRAGMA user_version").fetchone()[0])
    _copy_file(file, draft)
    with ledger_file.opened(draft) as copy:
        ledger_file.revive(copy)
        copy.execute("PRAGMA journal_mode = WAL")
    with closing(open_with_key(f"sqlite:///{draft}", key_file)) as database:
        restored = mark_restored(database, by, keep_tokens=keep_tokens, later=later)
    with ledger_file.opened(draft) as copy:
        copy.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return restored


def rows_in(url: str) -> int:
    with ledger_file.opened(ledger_file.path_of(url)) as file:
        return sum(ledger_file.count(file, table.name) for table in ledger_file.tables(file))


def move(database: Database, url: str, target_url: str, by: str, advance: Advance) -> Moved:
    """Copy a SQLite ledger to PostgreSQL and retire the file. Open calls stay as they are."""
    if not _is_file(url) or not is_postgres(target_url):
        raise InvalidInput(
            "A move is from SQLite to PostgreSQL, as in: sayso move postgresql://HOST/DB. "
            "For any other way, use sayso backup and sayso restore."
        )
    open_store(target_url).close()  # makes its tables
    from sayso._store import copying

    name = copying.name_of(target_url)
    with ledger_file.opened(ledger_file.path_of(url)) as file:
        file.execute("PRAGMA synchronous = FULL")
        file.execute("BEGIN IMMEDIATE")  # others may read, but nobody writes from here on
        earlier = ledger_file.successor(file)
        if earlier not in (None, name) or ledger_file.is_retired_for_good(file):
            raise Conflict(
                f"This ledger was already moved to {earlier}. If that one is lost, this file is "
                "only a backup of it: use sayso restore."
            )
        if ledger_file.is_backup(file):
            raise Conflict(f"This ledger {ledger_file.IS_A_BACKUP}")
        _refuse_while_running(database)
        with copying.transaction(target_url) as target:
            rows = copying.to_postgres(file, target, advance)
            # Retire the file before PostgreSQL commits. A crash between the two leaves no live
            # ledger, and running the command again finishes the move. The other order would leave
            # two live ledgers.
            ledger_file.retire(file, name)
            file.execute("COMMIT")
        ledger_file.confirm_retirement(file)
    with closing(open_store(target_url)) as store, store.write() as writing:
        changelog.record(writing, "ledger_moved", by, to=name)
    return Moved(to=name, rows=rows, key_file=database.keys.place)


def open_with_key(url: str, key_file: Path) -> Database:
    """Open a ledger with this key file instead of the default for its URL."""
    store = open_store(url)
    store.key_file = key_file
    return Database(store)


def _refuse_while_running(database: Database) -> None:
    """Raise if any call holds a live lease, including one whose tool waits for an answer."""
    with database.read() as reading:
        for state in (State.RUNNING, *WAITING):
            before = None
            while page := calls.newest(reading, state=state, before=before, limit=1000):
                now, before = reading.now(), page[-1].id
                if live := [call for call in page if call.lease_until and call.lease_until > now]:
                    raise Conflict(
                        f"Call {live[0].id} is running, and could not report to the new ledger. "
                        "Stop agents and workers, or wait for it."
                    )


def _is_file(url: str) -> bool:
    return url.startswith("sqlite:///")


def _copy_file(source: Path, draft: Path) -> None:
    """Copy a snapshot of a SQLite file, including its write-ahead log but no free pages."""
    with ledger_file.opened(source, mode="ro") as database:
        database.execute("VACUUM INTO ?", (str(draft),))


@contextmanager
def _draft(folder: Path | None) -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(dir=folder, prefix=".sayso-") as private:
            draft = Path(private, "draft.db").absolute()
            draft.touch(mode=0o600)
            yield draft
    except OSError as error:
        where = folder or tempfile.gettempdir()
        raise LedgerError(f"Nothing can be written in {where}: {error.strerror}.") from error
