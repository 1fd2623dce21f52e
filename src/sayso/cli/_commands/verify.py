"""`sayso verify`, which checks the ledger, an export or one receipt."""

import io
import itertools
import json
import os
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import IO

import msgspec

from sayso._connect import connect, existing_url
from sayso._core.errors import InvalidInput, NotFound
from sayso._core.values import parse
from sayso._receipts.jws import TrustedKeys, unverified_payload
from sayso._receipts.period import ALL_TIME
from sayso._receipts.verify.export import verify_export, verify_receipt
from sayso._receipts.verify.findings import Agreement, Findings
from sayso._receipts.verify.lines import from_line
from sayso._system.text import encoding_of, listed
from sayso.cli._display.output import count, paint
from sayso.cli._display.progress import Progress
from sayso.cli._display.receipts import describe, utc
from sayso.cli.command import Flag, OneOf, command, switch

_SHOWN_BY_DEFAULT = 20
# Other kinds of file, by their first bytes. Read as exports, they would seem to be tampered with.
_OTHER_FILES = {
    (b'"callId",', b'"at",'): "CSV, which has no signatures. Export without --format csv.",
    (b"[\n", b"[\r\n"): "a JSON list, and not an export. Make one with: sayso export",
    (b"\x1f\x8b", b"PK\x03\x04"): "compressed. Unpack it first.",
    (b"SQLite format 3",): "a ledger. Check it with: sayso verify --url sqlite:///FILE",
}


class _Shown:
    """Collects the agreements to print. They go to a file, since there may be a million."""

    def __init__(self, file: IO[str], options: Namespace) -> None:
        self.file = file
        self.prefix: str = options.call or ""
        self.count = 0
        self._limit = None if options.all or options.call else _SHOWN_BY_DEFAULT
        self._as_json = options.json

    def __call__(self, agreement: Agreement) -> None:
        if self.count == self._limit:
            return
        if self._as_json:
            text = json.dumps(msgspec.to_builtins(agreement))
            self.file.write(f"{',' if self.count else ''}\n    {text}")
        else:
            self.file.write("\n".join([*describe(agreement), "\n"]))
        self.count += 1


@command(
    "verify",
    "check receipts, and show who agreed to what",
    Flag("file", nargs="?", help="an export or a receipt, or - (default: the ledger)"),
    Flag("--key", metavar="FILE", help="from `sayso key` (default: the ledger's)"),
    OneOf(
        Flag("--call", metavar="ID", help="check all, and show this call"),
        switch("--all", help="show all decided calls, not only 20"),
    ),
)
def verify(options: Namespace) -> int:
    with tempfile.SpooledTemporaryFile(1 << 20, "w+", encoding="utf-8") as file:
        shown = _Shown(file, options)
        findings = _verify(options, shown)
        if options.call and not shown.count and findings.ok:
            raise NotFound(
                f"All verifies, but there is no call {options.call!r} in it. Give a call's id, as "
                "`sayso log` shows it, and not a request's."
            )
        file.seek(0)
        if options.json:
            head = json.dumps(msgspec.to_builtins(findings), indent=2).removesuffix("\n}")
            print(f'{head},\n  "agreements": [', end="")
            shutil.copyfileobj(file, sys.stdout)
            print("\n  ]\n}")
        else:
            shutil.copyfileobj(file, sys.stdout)
            if not options.call and (more := findings.decided - shown.count) > 0:
                print(paint(f"{more:,} more were decided: add --all, or --call ID.", "dim"))
            print_findings(findings, with_lines=options.file is not None)
    return 0 if findings.ok else 1


def _verify(options: Namespace, shown: _Shown) -> Findings:
    with ExitStack() as stack:
        if options.file is None or options.key is None:
            try:
                url = existing_url(options.url)
            except NotFound as error:
                raise NotFound(
                    f"{error} To check a file without one, give the keys that `sayso key` "
                    "printed: sayso verify FILE --key KEYS"
                ) from None
            ledger = stack.enter_context(closing(connect(url, judges=False)))
        if options.key is None:
            keys = TrustedKeys(ledger.public_keys())
        else:
            text = b"".join(_lines(options.key, stack, Progress("", shown=False)))
            keys = TrustedKeys(parse(text, options.key))
        progress = stack.enter_context(Progress("Verifying"))
        if options.file is not None:
            return _verify_file(_lines(options.file, stack, progress), options.file, keys, shown)
        lines = counted(ledger.audit.export(ALL_TIME), progress)
        return verify_export(map(from_line, lines), keys, shown, shown.prefix)


def _verify_file(lines: Iterator[bytes], name: str, keys: TrustedKeys, shown: _Shown) -> Findings:
    first = next(lines, b"")
    if not first:
        raise InvalidInput(f"{name} is empty. Make an export with: sayso export > {name}")
    for starts, what in _OTHER_FILES.items():
        if first.startswith(starts):
            raise InvalidInput(f"{name} is {what}")
    entry = from_line(first)
    if first.strip() == b"{" or (isinstance(entry, dict) and "type" not in entry):
        receipt = parse(first + b"".join(lines), name, exact=False)
        if receipt.keys() == {"keys"}:
            raise InvalidInput(f"{name} holds keys. Name the export first, and this after --key.")
        return verify_receipt(receipt, keys, shown, shown.prefix)
    return verify_export(itertools.chain([entry], map(from_line, lines)), keys, shown, shown.prefix)


def counted(lines: Iterator[bytes], progress: Progress) -> Iterator[bytes]:
    """Pass an export's lines on, advancing a progress bar for each receipt."""
    for line in lines:
        if line.startswith(b'{"type":"receipt"'):
            progress.advance()
        elif line.startswith(b'{"type":"start"'):
            progress.total = unverified_payload(json.loads(line)["jws"])["expectedReceipts"]
        yield line


def _lines(name: str, stack: ExitStack, progress: Progress) -> Iterator[bytes]:
    """A file's lines in UTF-8, whatever its encoding, without the blank ones."""
    try:
        raw = sys.stdin.buffer if name == "-" else stack.enter_context(Path(name).open("rb"))  # noqa: SIM115
    except OSError as error:
        raise NotFound(f"{name} can't be read: {error.strerror}.") from None
    assert isinstance(raw, io.BufferedReader)
    size = progress.total = os.fstat(raw.fileno()).st_size if raw.seekable() else None
    encoding = encoding_of(raw.peek(4))
    if size and encoding.startswith("utf-16"):
        progress.total = size // 2
    # Bytes that are not UTF-8 are passed on unchanged, so that the verifier reports their line.
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    for line in stack.enter_context(io.TextIOWrapper(raw, encoding, errors, newline="\n")):
        progress.advance(len(line) if size else 1)
        if not line.isspace():
            yield line.encode(errors=errors)


def print_findings(findings: Findings, *, with_lines: bool = False) -> None:
    for problem in findings.problems:
        where = [f"call {problem.call_id}"] if problem.call_id else []
        if with_lines and problem.line:
            where.append(f"line {problem.line}")
        print(paint(": ".join(filter(None, (", ".join(where), problem.message))), "red"))
    others = (
        (findings.passkeys, "passkey signature"),
        (findings.changes, "change"),
        (findings.checkpoints, "checkpoint"),
    )
    checked = listed([count(findings.receipts, "receipt"), *(count(*n) for n in others if n[0])])
    if findings.since:
        checked += f" from {utc(findings.since)}"
    if findings.until:
        checked += f" up to {utc(findings.until)}"
    if not findings.ok:
        print(paint(f"FAILED: {count(len(findings.problems), 'problem')} in {checked}.", "red"))
        return
    print(paint(f"Verified {checked}: nothing was altered or removed.", "green"))
    if findings.open_calls:
        print(f"Calls that have not ended: {findings.open_calls:,}.")
    if findings.erased:
        print(
            f"Calls whose arguments and results were erased under signature: {findings.erased:,}."
        )
