"""Workers."""

from . import AddCommand, count


def declare(add: AddCommand) -> None:
    text = "run a gate's submitted calls once they are approved; SIGTERM drains it"
    worker = add("worker", "worker:worker", text, json=False)
    worker.add_argument("gate", metavar="MODULE:GATE", help="the gate with the tools: app:gate")
    worker.add_argument(
        "--concurrency",
        type=count,
        default=8,
        metavar="N",
        help="how many calls to run at once (default: 8)",
    )
