"""watch: the live queue. Without a terminal it prints each request as it arrives."""

import sys
from argparse import Namespace

from .._channels.desktop import Desktop
from .._gate.effects import Bell
from .._service.protocol import Service, all_pending
from .._terminal import SHORT_ID, visible
from .deciding import headline, open_ledger
from .output import print_json


def watch(options: Namespace) -> None:
    with open_ledger(options) as service:
        desktop = None if options.quiet or options.json else Desktop()
        if options.json or not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
            _stream(service, options, desktop)
        else:
            from .watch_screen import Screen
            from .watch_state import Queue

            Screen(Queue(service, chat=options.chat, by=options.by)).run(service, desktop)


def _stream(service: Service, options: Namespace, desktop: Desktop | None) -> None:
    bell = Bell()
    seen: set[str] = set()
    with service.subscribe(None, bell.ring):
        while True:
            pending = all_pending(service, options.chat)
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
            bell.wait(None)
