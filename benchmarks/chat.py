"""What it costs to resume a turn, as the history before it grows.

uv run --group dev benchmarks/chat.py
"""

import asyncio
import json
import time
from collections import Counter

import httpx2
from report import Report
from starlette.applications import Starlette
from starlette.routing import Route

import sayso
from sayso.protocols import ChatServer, propose, resume

SIZES = (1_000, 10_000)
ROUNDS = 15
WHO = {"chat": "t1", "user": "ana"}
USER = {"role": "user", "content": "Send Ben 5000"}
CALL = {"type": "tool-call", "toolCallId": "c", "toolName": "transfer", "input": {"amount": 5000}}


class Counted:
    """The ledger's service, counting what is asked of it."""

    def __init__(self, service):
        self._service = service
        self.queries = Counter()

    def __getattr__(self, name):
        self.queries[name] += 1
        return getattr(self._service, name)


def open_gate(folder):
    (folder / "policy.toml").touch()
    gate = sayso.Gate(f"sqlite:///{folder}/ledger.db", policy=folder / "policy.toml")
    gate._runtime.ledger.calls = Counted(gate._runtime.ledger.calls)

    @gate.tool(ask=True)
    def transfer(amount: int) -> str:
        return "sent"

    return gate


def approved_turn(gate):
    """Model messages that end in a yes, and the request that it answers."""
    turn = propose(gate, [USER], [CALL], **WHO)
    answer = {"type": "tool-approval-response", "approvalId": turn.pending[0].id, "approved": True}
    return [*turn.messages, {"role": "tool", "content": [answer]}], turn.pending[0]


def ui_turn(request, **state):
    part = {
        "type": "tool-transfer",
        "toolCallId": request.tool_call_id,
        "input": CALL["input"],
        "approval": {"id": request.id, "approved": True},
    }
    return [
        {"id": "u", "role": "user", "parts": [{"type": "text", "text": USER["content"]}]},
        {"id": request.id, "role": "assistant", "parts": [{"type": "step-start"}, part | state]},
    ]


def measure(report, name, gate, prepare):
    """`prepare(size)` gives one resume to time. Sizes take turns, so that noise hits both."""
    times, queries = {size: [] for size in SIZES}, {}
    for _ in range(ROUNDS):
        for size in SIZES:
            work = prepare(size)
            gate._runtime.ledger.calls.queries.clear()
            began = time.process_time()
            work()
            times[size].append((time.process_time() - began) * 1000)
            queries[size] = gate._runtime.ledger.calls.queries.total()
    medians = {size: sorted(each)[ROUNDS // 2] for size, each in times.items()}
    rows = [(size, ms, ms * 1000 / size, queries[size]) for size, ms in medians.items()]
    report.table((f"{name}: messages", "CPU ms", "µs a message", "Ledger queries"), rows)
    small, large = SIZES
    report.target(f"{name}: time for 10 times the messages", medians[large] / medians[small], 15)
    report.target(f"{name}: extra queries", queries[large] - queries[small], 0)


def function(folder, report):
    with open_gate(folder) as gate:
        past = []
        while len(past) < max(SIZES):
            messages, _ = approved_turn(gate)
            result = resume(gate, messages, **WHO).messages[-1]
            past += [*messages, result]  # with its approval parts, as a client keeps them

        def prepare(size):
            history = past[:size] + approved_turn(gate)[0]
            return lambda: check(resume(gate, history, **WHO).needs_model)

        measure(report, "resume", gate, prepare)


def endpoint(folder, report):
    async def model(messages, tools):
        yield "Done."

    with open_gate(folder) as gate, asyncio.Runner() as runner:
        server, past = ChatServer(gate, model), []
        while len(past) < max(SIZES):
            messages, request = approved_turn(gate)
            resume(gate, messages, **WHO)
            past += ui_turn(request, state="output-available", output="sent")

        async def answer(request):
            return await server.vercel(request, user=WHO["user"])

        app = Starlette(routes=[Route("/", answer, methods=["POST"])])
        client = httpx2.AsyncClient(
            transport=httpx2.ASGITransport(app), headers={"content-type": "application/json"}
        )

        def prepare(size):
            last = ui_turn(approved_turn(gate)[1], state="approval-responded")
            body = json.dumps({"id": WHO["chat"], "messages": past[:size] + last})
            post = client.post("http://chat/", content=body)
            return lambda: check('"output": "sent"' in runner.run(post).text)

        measure(report, "Vercel endpoint", gate, prepare)


def check(has_run):
    assert has_run, "the approved call did not run"


if __name__ == "__main__":
    Report.run([function, endpoint])
