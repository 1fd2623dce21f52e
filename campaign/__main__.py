"""python -m campaign"""

import argparse
import gc
import importlib
import json
import logging
import math
import os
import pkgutil
import shutil
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

from . import checker
from .board import WAYS, numbers
from .processes import die_with_parent
from .sabotage import SABOTAGE
from .stage import Stage

_DATABASES = ("sqlite", "postgres")
_LIBRARIES = (
    "anyio._backends._asyncio",
    "cel_expr_python.cel",
    "cel_expr_python.ext.ext_strings",
    "httpcore",
    "jsonschema_rs",
)
_USED = (
    "_core",
    "_gate",
    "_policy",
    "_receipts",
    "_ledger",
    "_client",
    "_contract",
    "_store",
    "_coding_agents",
    "_previews",
    "_undo",
    "server",
)
_interrupted = numbers(1)


def _interrupt(*_):
    """The first Ctrl-C ends the run, which is then checked. The second gives up."""
    if _interrupted[0]:
        sys.exit(130)
    _interrupted[0] = 1


def _options():
    parser = argparse.ArgumentParser(
        "python -m campaign",
        description="Run Sayso under faults, and check its promises. Exits with 1 if one is broken "
        "or too little happened.",
    )
    flag = parser.add_argument
    flag("--seed", type=int, default=1, help="fixes the orders, answers and faults (default: 1)")
    flag("--calls", type=int, default=2000, help="at least, over all databases (default: 2000)")
    flag("--faults", type=int, default=40, help="at least, over all databases (default: 40)")
    flag("--timeout", type=float, default=math.inf, metavar="SECONDS", help="stop then, and check")
    flag("--on", choices=_DATABASES, help="only this database (default: both at once)")
    flag(
        "--no-mount", action="store_true", help="fill the disk with a file size limit, not a tmpfs"
    )
    flag("--ways", nargs="*", choices=WAYS, default=WAYS, help="only these, beside the agents")
    flag(
        "--sabotage",
        nargs="+",
        choices=SABOTAGE,
        default=(),
        metavar="BUG",
        help="break promises, to see the checker fail: %(choices)s",
    )
    flag("--json", action="store_true", help="print the reports as JSON")
    options = parser.parse_args()
    if options.calls < 1 or options.faults < 0:
        parser.error("--calls must be at least 1, and --faults at least 0")
    return options


def _preload(databases):
    """Once here, and not in each of a thousand children."""
    commands = ("serve", "worker", "hook", "undo", "verify")
    names = ["sayso.cli.parser", *(f"sayso.cli._commands.{name}" for name in commands)]
    for package in _USED:
        path = importlib.import_module(f"sayso.{package}").__path__
        names += [each.name for each in pkgutil.walk_packages(path, f"sayso.{package}.")]
    for name in (*names, *_LIBRARIES):
        if "postgres" in databases or "postgres" not in name:
            importlib.import_module(name)
    gc.freeze()


def _run(database, folder, options, share):
    calls, faults = -(-options.calls // share), -(-options.faults // share)
    started_at = reported_at = time.monotonic()

    def is_cut_short():
        return bool(_interrupted[0]) or time.monotonic() - started_at > options.timeout

    def progress(made, hit):
        nonlocal reported_at
        if time.monotonic() - reported_at > 30:
            reported_at = time.monotonic()
            print(f"{database}: {made:,} calls, {hit:,} faults", file=sys.stderr, flush=True)

    with Stage(folder, options.seed) as stage:
        stage.build(database, options.ways, may_mount=not options.no_mount)
        stage.play(calls, faults, is_cut_short, progress)
        stage.wind_down()
        checker.copy_ledger(stage.url, folder)
    report = checker.check(folder, database, options.ways, calls=calls, faults=faults)
    report |= {"disk": stage.disk.name, "seconds": round(time.monotonic() - started_at)}
    (folder / "report.json").write_text(json.dumps(report))


def _fork(database, folder, options, share):
    folder.mkdir()
    if pid := os.fork():
        return pid
    try:
        os.setpgid(0, 0)
        die_with_parent(signal.SIGTERM)
        _run(database, folder, options, share)
    except Exception:
        traceback.print_exc()
    except SystemExit as reason:
        print(reason, file=sys.stderr)
    finally:
        os._exit(0)


def _print(database, report):
    print(f"\n{database}: {report['seconds']} s, its disk filled by way of {report['disk']}")
    for section in ("work", "states", "faults", "moments"):
        counts = ", ".join(f"{name} {count:,}" for name, count in report[section].items())
        print(f"  {section}: {counts or 'none'}")
    for promise, found in report["violations"].items():
        print(f"  {promise}: {f'BROKEN, {len(found):,} times' if found else 'held'}")
        for text in found[:5]:
            print(f"    {text}")


def main():
    options = _options()
    databases = [options.on] if options.on else _DATABASES
    folder = Path(tempfile.mkdtemp(prefix="sayso-campaign-"))
    folder.chmod(0o711)  # PostgreSQL may run as another user
    for name in [name for name in os.environ if name.startswith("SAYSO_")]:
        del os.environ[name]
    os.environ.update(XDG_CONFIG_HOME=str(folder), XDG_DATA_HOME=str(folder))
    os.environ["SAYSO_LOG_LEVEL"] = "error"
    logging.getLogger("sayso").setLevel(logging.ERROR)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("The campaign was stopped."))
    signal.signal(signal.SIGINT, _interrupt)
    _preload(databases)
    for name in options.sabotage:
        SABOTAGE[name]()
    for pid in [_fork(name, folder / name, options, len(databases)) for name in databases]:
        os.waitpid(pid, 0)

    files = {name: folder / name / "report.json" for name in databases}
    reports = {name: json.loads(file.read_text()) for name, file in files.items() if file.exists()}
    if options.json:
        print(json.dumps(reports, indent=2))
    else:
        for database, report in reports.items():
            _print(database, report)
    is_broken = any(found for each in reports.values() for found in each["violations"].values())
    if is_broken or len(reports) < len(databases):
        print(f"\nFailed. The logs and ledgers are in {folder}", file=sys.stderr)
        return 1
    shutil.rmtree(folder)
    print("\nNo violation.", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
