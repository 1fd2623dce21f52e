"""An application that parks its paused runs, and the handler with which workers go on with them."""

import asyncio
import time
import uuid

import sayso

from .agents import ask, told
from .log import note, note_error
from .shop import order_numbered
from .traps import is_set, passing


def park_runs(gates, board, seed, lane):
    while not board.is_closing:
        order = order_numbered(seed, "parker", board.begin(lane))
        gate = gates[board.begun[lane] % len(gates)]
        try:
            with gate.scope(tenant=order.tenant, user=order.user, chat=order.chat):
                _park_if_held(gate, order, ask(gate, order, order.args, wait=0))
        except sayso.LedgerError as error:
            note_error(error)
        board.rest("parking", 1.5, until=is_set)


def _park_if_held(gate, order, outcome):
    if outcome.state == "pending":
        ticket, held = uuid.uuid4().hex, {"call": outcome.call_id, "request": outcome.request.id}
        note("parking", ticket=ticket, chat=order.chat, tenant=order.tenant, **held)
        gate.park({"ticket": ticket, "order": order.number, **held})
        note("parked", ticket=ticket)


def set_handler(gate, seed):
    @gate.on_ready
    def go_on(parked):
        state = parked.state
        order = order_numbered(seed, "parker", state["order"])
        passing("before an effect")
        note("went on", ticket=state["ticket"], chat=parked.chat, tenant=parked.tenant)
        try:
            outcome = told(order, gate.resume(state["call"]))
            if outcome.state == "pending" and outcome.request.id == state["request"]:
                note("too early", ticket=state["ticket"])
            _park_if_held(gate, order, outcome)
        except (sayso.LedgerError, sayso.Conflict) as error:  # a person may have retried it
            note_error(error)
        note("round", way="parking")


def retry_stuck(gate, name):
    for run in gate._ledger.parking.list(status="stuck"):
        ticket = uuid.uuid4().hex
        note("retrying", ticket=ticket, chat=run.chat_id)
        try:
            gate._ledger.parking.retry(run.id, name)
        except (sayso.Conflict, sayso.NotFound):  # its handler has reported after all
            note("not retried", ticket=ticket)


async def go_on_with_the_rest(gate, name):
    """After the run, so that a parked run which never went on was lost."""
    give_up = time.monotonic() + 60
    async with gate.lifespan():
        while gate._ledger.parking.list() and time.monotonic() < give_up:
            retry_stuck(gate, name)
            await asyncio.sleep(0.1)
