"""Notices."""

from . import AddCommand


def declare(add: AddCommand) -> None:
    add("notify", "", "tell people about requests by Slack, push, mail or webhook")
    test = add("notify test", "notify:test", "send a test on each channel, and say what went wrong")
    test.add_argument("names", nargs="*", metavar="CHANNEL", help="default: all")
    test.add_argument(
        "--to", metavar="PERSON", help="for channels that write to people (default: your account)"
    )
    run = add("notify run", "notify:run", "send notices, where no server does", json=False)
    for command in (test, run):
        command.add_argument(
            "--channels",
            metavar="FILE",
            help="where notices go (default: $SAYSO_CHANNELS, or channels.toml in the config "
            "folder)",
        )
    add("notify status", "notify:status", "show what waits or has failed on each channel")
