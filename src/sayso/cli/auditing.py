"""log, receipt, export, key and verify."""

import io
import itertools
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from .._core.errors import InvalidInput, NotFound
from .._core.model import Call, State
from .._core.values import parse
from .._core.views import call_view, summary_of
from .._receipts.jws import TrustedKeys
from .._receipts.verify import Findings, verify_export, verify_receipt
from .._service import ledger_exists, ledger_url
from .._terminal import SHORT_ID
from .cards import call_card
from .deciding import find_call_id, open_ledger
from .output import clock, count, paint, print_json, print_table

_PAGE = 500


def log(options: Namespace) -> None:
    state = State(options.state) if options.state else None
    calls: list[Call] = []
    with open_ledger(options) as service:
        while (wanted := min(_PAGE, options.limit - len(calls))) > 0:
            before = calls[-1].id if calls else None
            page = service.calls(state=state, chat=options.chat, before=before, limit=wanted)
            calls += page
            if len(page) < wanted:
                break
    calls.reverse()
    if options.json:
        print_json([call_view(call) for call in calls])
    elif calls:
        print_table(("TIME", "ID", "STATE", "BY", "CALL"), [_log_row(call) for call in calls])
    else:
        print("There are no such calls." if state or options.chat else "There are no calls yet.")


def _log_row(call: Call) -> tuple[str, ...]:
    people = ", ".join(dict.fromkeys(decision.by for decision in call.decisions)) or "-"
    return (clock(call.created_at), call.id[:SHORT_ID], call.state, people, summary_of(call))


def receipt(options: Namespace) -> None:
    """A file or a pipe always gets JSON, since only that can be verified."""
    with open_ledger(options) as service:
        call_id = find_call_id(service, options.id)
        signed = service.receipt(call_id)
        if options.json or not sys.stdout.isatty():
            print_json(signed)
            return
        print(*call_card(service.call(call_id), signed["events"]), sep="\n")
        findings = verify_receipt(signed, TrustedKeys(service.public_keys()))
    print()
    _print_findings(findings)
    print(paint(f"To keep it: sayso receipt {call_id[:SHORT_ID]} > receipt.json", "dim"))


def export(options: Namespace) -> None:
    with open_ledger(options) as service:
        for entry in service.export():
            print_json(entry, indent=None)


def key(options: Namespace) -> None:
    with open_ledger(options) as service:
        print_json(service.public_keys())


def verify(options: Namespace) -> int:
    with ExitStack() as stack:
        if options.file is None or options.key is None:
            if not ledger_exists(options.url):
                raise NotFound(
                    f"There is no ledger at {ledger_url(options.url)}. To check a file without "
                    "one, give the keys that `sayso key` printed: sayso verify FILE --key KEYS"
                )
            service = stack.enter_context(open_ledger(options))
        if options.key is None:
            keys = TrustedKeys(service.public_keys())
        else:
            keys = TrustedKeys(parse("".join(_lines(options.key, stack)), options.key))
        if options.file is None:
            findings = verify_export(service.export(), keys)
        else:
            findings = _verify_lines(_lines(options.file, stack), options.file, keys)
    if options.json:
        print_json(findings)
    else:
        _print_findings(findings, with_lines=options.file is not None)
    return 0 if findings.ok else 1


def _verify_lines(lines: Iterator[str], name: str, keys: TrustedKeys) -> Findings:
    first = next(lines, "")
    if not first:
        raise InvalidInput(f"{name} is empty. Make an export with: sayso export > {name}")
    entry = _entry(first)
    if first.strip() == "{" or (isinstance(entry, dict) and "type" not in entry):
        document = parse(first + "".join(lines), name, exact=False)
        return verify_receipt(document, keys)
    return verify_export(map(_entry, itertools.chain([first], lines)), keys)


def _entry(line: str) -> Any:
    try:
        return parse(line, "line")
    except InvalidInput:
        return None


def _lines(name: str, stack: ExitStack) -> Iterator[str]:
    """The lines that are not blank, also from a file that a Windows shell wrote."""
    try:
        raw = sys.stdin.buffer if name == "-" else Path(name).open("rb")  # noqa: SIM115
    except OSError as error:
        raise NotFound(f"{name} can't be read: {error.strerror}.") from None
    assert isinstance(raw, io.BufferedReader)
    encoding = "utf-16" if raw.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    text = stack.enter_context(io.TextIOWrapper(raw, encoding, errors="replace"))
    return (line for line in text if line.strip())


def _print_findings(findings: Findings, *, with_lines: bool = False) -> None:
    for problem in findings.problems:
        where = [f"call {problem.call_id}"] if problem.call_id else []
        if with_lines and problem.line:
            where.append(f"line {problem.line}")
        print(paint(": ".join(filter(None, (", ".join(where), problem.message))), "red"))
    checked = count(findings.receipts, "receipt")
    if findings.checkpoints:
        checked += f" and {count(findings.checkpoints, 'checkpoint')}"
    if findings.ok:
        still_open = (
            f" Calls that have not ended: {findings.open_calls}." if findings.open_calls else ""
        )
        print(paint(f"Verified {checked}: nothing was altered or removed.", "green") + still_open)
    else:
        print(paint(f"FAILED: {count(len(findings.problems), 'problem')} in {checked}.", "red"))
