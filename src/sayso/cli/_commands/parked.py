"""`sayso parked`, and its subcommands retry and discard."""

from argparse import Namespace

from sayso._contract.ledger import Ledger
from sayso._system.terminal import SHORT_ID, visible
from sayso.cli._display.output import clock, report, report_list
from sayso.cli.command import BY, ID, switch
from sayso.cli.ledger import ledger_command


@ledger_command(
    "parked",
    "list the paused runs that wait to go on, and those that are stuck",
    switch("--stuck", help="only those that need a person"),
)
def list_parked(ledger: Ledger, options: Namespace) -> None:
    runs = ledger.parking.list(status="stuck" if options.stuck else None)
    rows = [
        (
            run.id[:SHORT_ID],
            run.status,
            clock(run.parked_at),
            run.agent,
            " / ".join(filter(None, (run.tenant, run.user, run.chat_id))),
            run.reason or "",
        )
        for run in runs
    ]
    nothing = "No run is stuck." if options.stuck else "No run is parked."
    report_list(options, runs, "ID  STATUS  PARKED  AGENT  CHAT  WHY", rows, nothing)


@ledger_command("parked retry", "let a stuck run go on again; it may repeat what it did", ID, BY)
def retry(ledger: Ledger, options: Namespace) -> None:
    run = ledger.parking.retry(options.id, options.by)
    report(options, run, f"Chat {visible(run.chat_id)} will go on from where it was parked.")


@ledger_command("parked discard", "erase a parked run, so that its chat does not go on", ID, BY)
def discard(ledger: Ledger, options: Namespace) -> None:
    run = ledger.parking.discard(options.id, options.by)
    report(options, run, f"Discarded the parked run of chat {visible(run.chat_id)}.")
