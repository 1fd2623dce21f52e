"""Export and verify a long ledger with the real commands, and watch their memory.

    python benchmarks/audit.py                          # 5,000 and 50,000 receipts
    python benchmarks/audit.py --receipts 1000000       # needs about 12 GB of disk
    python benchmarks/audit.py --receipts 1000000 --keep DIR [--seed-only]

The ledger is seeded with copies of real calls, four allowed to one approved, each with its own id,
hash chain and signature. `--keep` saves seeding it again.
"""

import argparse
import json
import multiprocessing
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil
from report import Report

import sayso
from sayso._connect import connect
from sayso._core.values import hash_text
from sayso._ledger.tables import packing
from sayso._receipts import jws
from sayso._receipts.keys import Keys

SAYSO = [sys.executable, "-m", "sayso"]
BATCH = 2000
ROWS_EACH = 4  # room in the journal for a call's entries


def real_calls(ledger):
    """Each as its row in `calls`, its journal entries and its signed claims."""
    with sayso.Gate(f"sqlite:///{ledger}") as gate:

        @gate.tool(ask="args.amount > 1000", summary="Send {amount} to {to}")
        def transfer(amount: int, to: str) -> str:
            return f"Sent {amount} to {to}"

        for amount in (10, 20, 30, 40):
            transfer(amount, "bob")
        held = gate.run("transfer", {"amount": 5000, "to": "bob"})
        gate.approve(held.request.id, by="ana")
        gate.resume(held.call_id)
    with closing(sqlite3.connect(ledger)) as database:
        calls = []
        for call_id, record in database.execute("SELECT id, record FROM calls").fetchall():
            sql = "SELECT events, signature FROM journal WHERE call_id = ? ORDER BY seq"
            entries = database.execute(sql, (call_id,)).fetchall()
            claims = jws.unverified_payload(packing.unpack_signature(entries[-1][1]))
            calls.append(
                (call_id, record, [packing.unpack_events(text) for text, _ in entries], claims)
            )
        return calls


def copies(job):
    key_file, originals, numbers = job
    keys, calls, journal = Keys(key_file), [], []
    for number in numbers:
        old_id, record, entries, claims = originals[number % len(originals)]
        call_id, seqs = os.urandom(len(old_id) // 2).hex(), []
        old_head = head = ""
        for seq, events in enumerate(entries, number * ROWS_EACH):
            texts = []
            for event in events:
                texts.append(event.replace(old_id, call_id).replace(old_head, head))
                old_head, head = hash_text(event), hash_text(texts[-1])
            journal.append([seq, call_id, packing.pack_events(texts), None])
            seqs.append(f"{seq} ")
        signature = keys.sign(jws.RECEIPT, claims | {"callId": call_id, "head": head})
        journal[-1][-1] = packing.pack_signature(signature)
        record = record.replace(old_id, call_id).replace(old_head, head)
        calls.append((call_id, "".join(seqs), record))
    return calls, journal


def seed(ledger, receipts):
    originals, key_file = real_calls(ledger), Path(f"{ledger}.key")
    starts = range(len(originals), receipts, BATCH)
    jobs = [(key_file, originals, range(n, min(n + BATCH, receipts))) for n in starts]
    with (
        multiprocessing.get_context("spawn").Pool() as pool,
        closing(sqlite3.connect(ledger)) as db,
    ):
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -200000")
        for calls, journal in pool.imap(copies, jobs):
            db.executemany(
                "INSERT INTO calls (id, agent, state, revision, entries, record)"
                " VALUES (?, 'default', 'succeeded', 1, ?, ?)",
                calls,
            )
            sql = "INSERT INTO journal (seq, call_id, events, signature) VALUES (?, ?, ?, ?)"
            db.executemany(sql, journal)
        db.commit()
        db.execute("PRAGMA journal_mode = WAL")
    with closing(connect(f"sqlite:///{ledger}", judges=False)) as service:
        service.database.checkpoints.catch_up()


def measure(arguments, output):
    """Seconds, CPU seconds, and the peak in MB of the command and its children together."""
    began, before, peak = time.perf_counter(), os.times(), 0
    with (
        output.open("wb") as file,
        psutil.Popen([*SAYSO, *map(str, arguments)], stdout=file) as run,
    ):
        while run.poll() is None:
            try:
                peak = max(peak, sum(p.memory_info().rss for p in (run, *run.children(True))))
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.1)
    assert run.returncode == 0, output.read_text()[-2000:]
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return time.perf_counter() - began, cpu, peak / 1e6


def audit(folder, report):
    rows = []
    for receipts in options.receipts:
        ledger = (options.keep or folder).absolute() / f"ledger-{receipts}.db"
        if not (seeded := ledger.with_suffix(".seeded")).exists():
            for leftover in ledger.parent.glob(f"{ledger.name}*"):
                leftover.unlink()
            seed(ledger, receipts)
            seeded.touch()
        if options.seed_only:
            continue
        url, export, keys, found = f"sqlite:///{ledger}", *(folder / name for name in "ekf")
        keys.write_bytes(subprocess.check_output([*SAYSO, "key", "--url", url]))
        for name, arguments, output in (
            ("export", ["--url", url], export),
            ("verify", [export, "--key", keys, "--json"], found),
        ):
            seconds, cpu, peak = measure([name, *arguments], output)
            rate = f"{receipts / seconds:,.0f}"
            rows.append((name, f"{receipts:,}", seconds, rate, cpu / receipts * 1e6, peak))
            report.target(f"{name} of {receipts:,} receipts, peak MB", peak, 200)
        assert json.loads(found.read_text())["receipts"] == receipts
    report.table(("Command", "Receipts", "Seconds", "A second", "CPU µs each", "Peak MB"), rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--receipts", type=int, nargs="+", default=[5000, 50_000])
    parser.add_argument("--keep", type=Path, metavar="DIR", help="where seeded ledgers are kept")
    parser.add_argument("--seed-only", action="store_true")
    options, sys.argv[1:] = parser.parse_known_args()
    Report.run([audit])
