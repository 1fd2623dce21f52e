"""`sayso watch`: the live queue. Without a terminal, it prints each request as it arrives."""

import sys
from argparse import Namespace

from sayso._contract.ledger import Ledger
from sayso._gate.flow import Signal
from sayso._notifications.channels.desktop import Desktop
from sayso._system.terminal import SHORT_ID, visible
from sayso.cli._commands.requests import headline
from sayso.cli._display.output import print_json
from sayso.cli.command import BY, ONLY_CHAT, switch
from sayso.cli.ledger import ledger_command


@ledger_command(
    "watch",
    "decide requests as they come, one key each",
    ONLY_CHAT,
    switch("--quiet", help="show no desktop notices"),
    BY,
)
def watch(ledger: Ledger, options: Namespace) -> None:
    desktop = None if options.quiet or options.json else Desktop()
    if options.json or not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        _stream(ledger, options, desktop)
    else:
        from .screen import Screen
        from .state import Queue

        Screen(Queue(ledger, chat=options.chat, by=options.by)).run(ledger, desktop)


def _stream(ledger: Ledger, options: Namespace, desktop: Desktop | None) -> None:
    signal = Signal()
    seen: set[str] = set()
    with ledger.subscribe(None, signal.notify):
        while True:
            pending = ledger.requests.list(chat=options.chat)
            if desktop:
                desktop.see(pending)
            for request in pending:
                if request.id in seen:
                    continue
                if options.json:
                    print_json(request, indent=None)
                else:
                    print(request.id[:SHORT_ID], visible(headline(request)), sep="  ")
            sys.stdout.flush()
            seen = {request.id for request in pending}
            signal.wait(None)
