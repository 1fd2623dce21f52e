"""`sayso demo`: one call held, decided and run, on a temporary ledger."""

import json
import os
import sys
import tempfile
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from sayso._connect import connect
from sayso._core.errors import InvalidInput
from sayso._core.model.call import Request
from sayso._gate.gate import Gate
from sayso._gate.outcome import Outcome
from sayso._gate.tools.guards import ToolCall
from sayso._receipts.jws import TrustedKeys
from sayso._receipts.period import ALL_TIME
from sayso._receipts.verify.export import verify_export
from sayso.cli._display.cards import call_card, request_card
from sayso.cli._display.output import count, paint
from sayso.cli._display.prompts import ask
from sayso.cli.command import Flag, command, port, switch

from .requests import read_edits

_POLICY = """\
default = "allow"

[[rule]]
name = "large transfers"
tool = "transfer"
when = "args.amount > 1000"
effect = "ask"
"""


class Bank:
    def __init__(self) -> None:
        self.balance = 10_000
        self.transfers = 0

    def transfer(self, amount: int, to: str) -> str:
        self.balance -= amount
        self.transfers += 1
        return f"Sent ${amount:,} to {to}."

    def has_funds(self, call: ToolCall) -> str | None:
        return None if 0 < call.args["amount"] <= self.balance else "the balance does not cover it"

    def __str__(self) -> str:
        made = count(self.transfers, "transfer")
        return f"The bank has made {made}, and ${self.balance:,} is left."


@command(
    "demo",
    "see a call held, decided and run",
    switch("--web", help="in the inbox, with a scripted agent"),
    Flag("--port", type=port, default=0, metavar="N", help="the inbox's port, with --web"),
    url=False,
    json=False,
)
def demo(options: Namespace) -> int:
    for name in ("SAYSO_KEY", "SAYSO_KEY_FILE"):  # a demo must not sign with a real key
        os.environ.pop(name, None)
    if options.web:
        from .demo_web import demo_web

        return demo_web(options.port)
    with tempfile.TemporaryDirectory() as folder:
        policy, url = Path(folder, "policy.toml"), f"sqlite:///{folder}/demo.db"
        policy.write_text(_POLICY, "utf-8")
        with Gate(url, policy=policy, agent="demo") as gate:
            call_id = _play(gate)
        with closing(connect(url, judges=False)) as ledger:
            _heading("4. The call leaves a signed receipt.")
            events = ledger.calls.receipt(call_id)["events"]
            for line in call_card(ledger.calls.get(call_id), events):
                print(f"   {line}".rstrip())
            entries = map(json.loads, ledger.audit.export(ALL_TIME))
            findings = verify_export(entries, TrustedKeys(ledger.public_keys()))
    verdict = "Verified" if findings.ok else "FAILED to verify"
    print(f"\n   {verdict} {count(findings.receipts, 'receipt')}.")
    print("\nNext, hold a command of your own: sayso run -- echo hello")
    return 0 if findings.ok else 1


def _play(gate: Gate) -> str:
    bank = Bank()
    gate.tool(bank.transfer, guards=[bank.has_funds], summary="Send ${amount:,} to {to}")
    print("A scripted agent pays from a pretend account. The policy asks above $1,000.")

    _heading("1. The agent sends $40. The policy allows it.")
    _tell(gate.run("transfer", {"amount": 40, "to": "the bakery"}), bank)

    _heading("2. The agent tries to send $5,000. Sayso holds the call.")
    large = {"amount": 5000, "to": "a new supplier"}
    outcome = gate.run("transfer", large, key="payment-2")
    while outcome.state == "pending" and outcome.request:
        for line in request_card(outcome.request):
            print(f"   {line}".rstrip())
        _decide(gate, outcome.request)
        outcome = gate.resume(outcome.call_id)
    _tell(outcome, bank)

    _heading("3. The agent retries that call. It gets the same answer, and nothing runs.")
    _tell(gate.run("transfer", large, key="payment-2"), bank)
    return outcome.call_id


def _decide(gate: Gate, request: Request) -> None:
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        print("\n   With no terminal to ask, a script lowers the amount to 900 and approves.")
        gate.approve(request.id, by="demo script", args={"amount": 900})
        return
    while True:
        try:
            choice = ask("\n   Approve, edit, send back or deny? [a/e/s/d] ")
            if choice in ("a", "approve"):
                gate.approve(request.id)
            elif choice in ("e", "edit"):
                amount = input("   New amount: ").strip()
                gate.approve(request.id, args=read_edits(request, [f"amount={amount}"]))
            elif choice in ("d", "deny"):
                gate.deny(request.id, reason=input("   Reason for the agent (optional): ").strip())
            elif choice in ("s", "send back"):
                gate.send_back(request.id, reason=input("   What should change? ").strip())
            else:
                continue
        except InvalidInput as error:
            print(paint(f"   {error}", "red"))
            continue
        except EOFError:
            gate.deny(request.id)
        return


def _heading(text: str) -> None:
    print(f"\n{paint(text, 'bold')}")


def _tell(outcome: Outcome, bank: Bank) -> None:
    print("   The agent hears:", paint(outcome.message.replace("\n\n", " "), "cyan"))
    print(f"   {bank}")
