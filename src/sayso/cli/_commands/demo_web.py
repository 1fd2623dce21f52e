"""`sayso demo --web`: the inbox, with a scripted agent at work on a temporary ledger."""

import contextlib
import functools
import logging
import os
import signal
import sys
import tempfile
import threading
import time
import webbrowser
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from sayso._core.errors import Error, OutcomeUnknown
from sayso._gate.context import Context
from sayso._gate.gate import Gate
from sayso._system.settings import os_user
from sayso._system.terminal import visible
from sayso.server import create_app
from sayso.server.running import address_of, listen, run

from .tokens import sign_in_link

_POLICY = """\
[[rule]]
name = "small refunds"
tool = "refund"
when = "args.amount <= 100"
effect = "allow"

[[rule]]
name = "large refunds"
tool = "refund"
when = "args.amount > 100"
effect = "ask"
expires = "4h"
"""

_SCRIPT: list[tuple[str, str, dict[str, Any]]] = [
    ("ticket-4821", "refund", {"order": 7000000000000000001, "amount": 35}),
    (
        "ticket-4821",
        "refund",
        {"order": 7000000000000000003, "amount": 1250, "note": "Arrived damaged"},
    ),
    (
        "nightly-cleanup",
        "run_sql",
        {"query": "DELETE FROM carts\nWHERE updated_at < now() - interval '90 days'"},
    ),
    (
        "ticket-4821",
        "send_mail",
        {
            "to": "customer@example.com",
            "subject": "Your refund",
            "body": "Hello,\n\nSorry that it arrived damaged.\nYour refund is on its way.",
        },
    ),
    ("release-2.4", "deploy", {"service": "checkout", "version": "2.4.0"}),
    ("nightly-cleanup", "sync_invoices", {"month": "2031-02"}),
]


def demo_web(port: int) -> int:
    logging.getLogger("sayso").setLevel(logging.ERROR)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # so that the folder is removed
    with tempfile.TemporaryDirectory() as folder, listen("127.0.0.1", port) as listener:
        policy = Path(folder, "policy.toml")
        policy.write_text(_POLICY, "utf-8")
        app = create_app(f"sqlite:///{folder}/demo.db", policy=policy)
        ledger, (url, _) = app.state.shared.ledger, address_of(listener)
        link = sign_in_link(url, ledger.tokens.create(os_user(), "admin", None, "link"))
        os.environ["SAYSO_POLICY"] = str(policy)  # so that the user's own is not read
        gate = Gate(url, token=ledger.tokens.create("shop-agent", "agent", None, "token").token)
        _define_tools(gate)
        print(f"A scripted agent is at work in a pretend shop. Open its inbox:\n  {link}")
        print("Press Ctrl-C to stop.\n", flush=True)
        _in_background(lambda: _work(gate))
        if sys.stdout.isatty() and (os.environ.get("DISPLAY") or sys.platform != "linux"):
            second = sign_in_link(url, ledger.tokens.create(os_user(), "admin", None, "link"))
            _in_background(lambda: webbrowser.open(second))
        run(app, listener)
    return 0


def _define_tools(gate: Gate) -> None:
    @gate.tool(summary="Refund ${amount:,} on order {order}")
    def refund(
        order: int, amount: int, method: Literal["card", "credit"] = "card", note: str = ""
    ) -> str:
        """Return money to a customer."""
        return f"Refunded ${amount:,} as {method}."

    @gate.tool(summary="Run SQL on {database}", preview=lambda _: "About 18,400 rows would go.")
    def run_sql(query: str, database: Literal["staging", "production"] = "production") -> str:
        return f"Done on {database}."

    @gate.tool(summary="Mail {to}: {subject}")
    def send_mail(to: str, subject: str, body: str) -> str:
        return f"Sent to {to}."

    @gate.tool(ask=False, resumable=True, summary="Deploy {service} {version}")
    def deploy(ctx: Context, service: str, version: str) -> str:
        answer = ctx.request_approval(
            "The canary is healthy. How much traffic should it get?",
            metadata={"error_rate": "0.02%", "minutes_live": 15},
            payload={"percent": 25},
        )
        return f"{service} {version} serves {answer.payload['percent']}% of traffic."

    @gate.tool(ask=False, summary="Send the invoices of {month} to accounting")
    def sync_invoices(month: str) -> str:
        raise OutcomeUnknown("the accounting system timed out")


def _work(gate: Gate) -> None:
    def follow(call_id: str) -> None:
        outcome = gate.resume(call_id, wait=None)
        print(f"The agent hears: {visible(' '.join(outcome.message.split()))}", flush=True)

    for chat, name, arguments in _SCRIPT:
        call_id = gate.run(name, arguments, chat=chat).call_id
        _in_background(functools.partial(follow, call_id))
        time.sleep(0.4)


def _in_background(work: Callable[[], object]) -> None:
    def quietly() -> None:
        with contextlib.suppress(Error):  # the demo was stopped
            work()

    threading.Thread(target=quietly, daemon=True).start()
