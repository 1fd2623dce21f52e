"""`sayso notify`, with its subcommands test, run and status."""

import logging
import signal
import threading
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from sayso._connect import connect_database, is_server, ledger_url
from sayso._core.errors import InvalidInput, suggest
from sayso._ledger.local import LocalLedger
from sayso._notifications.base import Timing
from sayso._notifications.config import load_channels, settings_path
from sayso._notifications.delivery.sender import Sender
from sayso._notifications.service import Notifications, try_channel
from sayso._system.settings import os_user
from sayso.cli._display.output import clock, pad, paint, print_json, report_list
from sayso.cli.command import Flag, command, group

_STYLES = {"sent": "green", "not sent": "yellow", "failed": "red"}
_CHANNELS = Flag(
    "--channels",
    metavar="FILE",
    help="where notices go (default: $SAYSO_CHANNELS, or channels.toml in the config folder)",
)

group("notify", "tell people about requests by Slack, push, mail or webhook")


@command(
    "notify test",
    "send a test on each channel, and say what went wrong",
    Flag("names", nargs="*", metavar="CHANNEL", help="default: all"),
    Flag(
        "--to", metavar="PERSON", help="for channels that write to people (default: your account)"
    ),
    _CHANNELS,
)
def test(options: Namespace) -> int:
    channels = {each.name: each for each in load_channels(options.channels)}
    for name in options.names:
        if name not in channels:
            raise InvalidInput(f"There is no channel {name!r}. {suggest(name, channels)}")
    chosen = [channels[name] for name in dict.fromkeys(options.names or channels)]
    with ExitStack() as stack:
        knows_people = options.to or not is_server(ledger_url(options.url))
        ledger = stack.enter_context(_open(options)) if knows_people else None
        for channel in chosen:
            stack.enter_context(closing(channel)).ledger = ledger
        with ThreadPoolExecutor(max(1, len(chosen))) as pool:  # a dead channel delays no other
            probes = list(pool.map(lambda each: try_channel(each, options.to or os_user()), chosen))
    results = {probe.result for probe in probes}
    if options.json:
        print_json(probes)
    else:
        size = max((len(probe.channel) for probe in probes), default=0)
        for probe in probes:
            result = paint(pad(probe.result, 8), _STYLES[probe.result])
            print(pad(probe.channel, size), result, paint(probe.detail, None), sep="  ")
        if all(each.kind == "push" for each in channels.values()) and "sent" not in results:
            print(f"Add channels in {settings_path(options.channels)[0]}")
        elif results == {"not sent"}:
            print("Name someone to write to: sayso notify test --to PERSON")
    return int("failed" in results or "sent" not in results)


@command("notify run", "send notices, where no server does", _CHANNELS, json=False)
def run(options: Namespace) -> None:
    channels = load_channels(options.channels)
    logging.basicConfig(format="%(asctime)s %(message)s")
    ending = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: ending.set())
    with _open(options) as ledger:
        sender = Sender(ledger, channels, Timing(rest=0))  # this process answers no calls
        sender.start()
        try:
            print(f"Sending notices on: {', '.join(sender.channels)}. Ctrl-C stops.", flush=True)
            while not ending.wait(1):
                pass
        finally:
            sender.stop()


@command("notify status", "show what waits or has failed on each channel")
def status(options: Namespace) -> int:
    with _open(options) as ledger:
        found = Notifications(ledger).statuses()
    rows = [
        (
            each.name,
            f"{each.waiting:,}",
            f"{each.failed:,}",
            clock(each.sent_at) if each.sent_at else "never",
            each.complaint or ("ok" if each.has_sender else "waiting for a sender"),
        )
        for each in found
    ]
    none = "No channel is in use. `sayso serve` or `sayso notify run` starts them."
    report_list(options, found, "CHANNEL  WAITING  FAILED  LAST SENT  HEALTH", rows, none)
    return int(any(each.complaint for each in found))


def _open(options: Namespace) -> closing[LocalLedger]:
    if is_server(ledger_url(options.url)):
        raise InvalidInput(
            "This needs the database, not a server. Run it where the server runs, "
            "or open the inbox's Notifications page."
        )
    return closing(connect_database(ledger_url(options.url)))
