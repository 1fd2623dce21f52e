"""An agent works through orders on several threads. Its successor retries what it left."""

import random
import threading
import time

import sayso

from .log import note, note_error
from .shop import KIOSK, REVISED, SHOP, order_numbered, other_tenant

# Each process's agent, and its lanes: a thread each.
AGENTS = (
    (SHOP, range(12)),
    (SHOP, range(12, 24)),
    (KIOSK, range(24, 28)),
    (KIOSK, range(28, 32)),
)
_PATIENCE = 20.0
_OPEN = ("pending", "approved", "running")


def work(gate, board, seed, index):
    agent, lanes = AGENTS[index]
    threads = [threading.Thread(target=_lane, args=(gate, board, seed, agent, n)) for n in lanes]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def _lane(gate, board, seed, agent, lane):
    rivals = [each for name, lanes in AGENTS if name == agent for each in lanes]

    def latest_of(lane):
        return order_numbered(seed, agent, board.latest(lane))

    if board.is_open(lane) and latest_of(lane).way != "once":
        _see_through(gate, board, latest_of(lane))
    while not board.is_closing:
        board.rest(None, random.uniform(0, board.agents_rest))
        board.begin(lane)
        order = latest_of(lane)
        _see_through(gate, board, order)
        board.end(lane)
        if order.tenant and order.number % 5 < 2:  # the same key and arguments, in another tenant
            _see_through(gate, board, order.within(other_tenant(order.tenant)))
        dice = random.Random(f"{seed} rival {order.number}")
        if dice.random() < 0.1:  # race another lane, for its order
            theirs = latest_of(dice.choice(rivals))
            if theirs.way in ("key", "submit"):
                _see_through(gate, board, theirs)


def _see_through(gate, board, order):
    give_up = time.monotonic() + _PATIENCE
    args, twist, outcome = order.args, order.twist, None
    is_keyed = order.way in ("key", "submit")
    while time.monotonic() < give_up and not board.is_closing:
        try:
            if outcome and (order.way == "once" or (is_keyed and order.number % 2)):
                outcome = told(order, gate.resume(outcome.call_id, wait=1))
            else:
                outcome = ask(gate, order, args, wait=0 if twist else 1)
            if twist == "cancel":
                note("cancelled", call=outcome.call_id, state=gate.cancel(outcome.call_id).state)
                return
            if twist == "change" and is_keyed:
                args, twist, outcome = args | {"amount": args["amount"] + 1}, None, None
            elif outcome.request and outcome.request.is_sent_back and args["memo"] != REVISED:
                args, outcome = args | {"memo": REVISED}, None
            elif outcome.state in _OPEN:
                twist = "repeat" if twist == "repeat" else None
                if twist:
                    time.sleep(0.1)
            elif is_keyed and (twist == "repeat" or outcome.state == "unknown"):
                ask(gate, order, args, wait=0)
                return
            else:
                return
        except sayso.Conflict:  # its key belongs to a call that started with other arguments
            return
        except sayso.LedgerError as error:
            note_error(error)
            if order.way == "once" and not outcome:
                return  # without a key, asking again would be a new call
            time.sleep(0.1)


def note_asking(order, args):
    note("asking", tool=order.tool, args=args, way=order.way, user=order.user, tenant=order.tenant)


def ask(gate, order, args, wait):
    key = f"order {order.number}" if order.way in ("key", "submit") else None
    note_asking(order, args)
    options = {"key": key, "user": order.user, "chat": order.chat, "wait": wait}
    options["tenant"] = order.tenant
    if order.way == "submit":
        return told(order, gate.submit(order.tool, args, **options))
    retries = order.way == "match_retry"
    return told(order, gate.run(order.tool, args, match_retry=retries, **options))


def told(order, outcome):
    note(
        "told",
        call=outcome.call_id,
        order=order.number,
        tenant=order.tenant,
        state=outcome.state,
        request=outcome.request and outcome.request.id,
        value=outcome.value if outcome.state == "succeeded" else None,
    )
    return outcome
