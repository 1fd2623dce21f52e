"""An export that verifies says just what the real one does."""

import io
import json
from argparse import Namespace
from contextlib import redirect_stdout
from datetime import UTC, datetime
from decimal import Decimal

import sayso
from sayso.cli import main
from sayso.cli._commands.verify import verify


def _meaning(data):
    """Its entries, in any order. Spacing, the order of keys and 1.0 for 1 say nothing."""

    def plain(value):
        if isinstance(value, tuple):
            return sorted((key, repr(plain(each))) for key, each in value)
        if isinstance(value, list):
            return ("list", *map(plain, value))
        return value.normalize() if isinstance(value, Decimal) else value

    exactly = {"object_pairs_hook": tuple, "parse_int": Decimal, "parse_float": Decimal}
    lines = filter(bytes.strip, data.split(b"\n"))
    return sorted(repr(plain(json.loads(line, **exactly))) for line in lines)


def _printed(*words):
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), write_through=True)) as output:
        assert main(list(words)) == 0
        return output.buffer.getvalue()


class Exports:
    outcomes = frozenset({"verified", "failed"})

    def __init__(self, ledger, folder, stack):
        gate = ledger.gate()

        @gate.tool
        def pay(amount: int) -> str:
            return "paid"

        ledger.deny(gate.run("pay", {"amount": 1}), reason="no")
        _printed("erase", "--url", ledger.url, "--before", datetime.now(UTC).isoformat())
        edited = gate.run("pay", {"amount": 2}, key="k")
        ledger.approve(edited, args={"amount": 1})
        gate.resume(edited.call_id)
        gate.run("pay", {"amount": 3})
        self._file, self._keys = folder / "export.jsonl", folder / "keys.json"
        self._keys.write_text(json.dumps(ledger.keys()))
        self.seeds = [_printed("export", "--url", ledger.url).strip()]

    def check(self, data):
        self._file.write_bytes(data)
        files = {"file": str(self._file), "key": str(self._keys), "url": None}
        options = Namespace(**files, call=None, all=True, json=bool(len(data) % 2))
        try:
            with redirect_stdout(io.StringIO()):
                if verify(options):
                    return "failed"
        except sayso.InvalidInput:
            return "failed"
        found, real = _meaning(data), _meaning(self.seeds[0])
        assert found == real, set(real) ^ set(found)
        return "verified"
