"""The application under test: its policy, its tools and its orders."""

import random
import time
from dataclasses import dataclass, replace

import sayso

from .log import note
from .traps import passing

# The shop opens the ledger itself. The kiosk is behind the replicas, and has the workers.
SHOP, KIOSK = "shop", "kiosk"
LEASE = 1.0
TENANTS = ("acme", "globex")
REVISED = "revised"  # the memo of an order that was sent back
POLICY = """
denial_window = "2s"

[[rule]]
name = "small payments"
tool = "pay"
when = "args.amount <= 100"
effect = "allow"

[[rule]]
name = "large payments"
tool = "pay"
when = "args.amount > 900"
effect = "ask"
quorum = 2

[[rule]]
name = "reading"
tool = "Read"
effect = "allow"

[[rule]]
name = "never to mallory"
tool = ["pay", "refund", "restock", "bid", "ship", "book"]
when = "args.to == 'mallory'"
effect = "deny"
"""
_TOOLS = {"pay": 60, "refund": 20, "restock": 7, "bid": 4, "ship": 4, "book": 5}
_FEWER_TOOLS = {
    "parker": {"pay": 10, "refund": 50, "restock": 10, "bid": 10, "book": 20},
    "gateway": {"pay": 70, "restock": 30},
}
_WAYS = {
    "parker": {"key": 1},
    "gateway": {"match_retry": 1},
    SHOP: {"key": 70, "match_retry": 15, "once": 15},
    KIOSK: {"key": 40, "submit": 40, "match_retry": 10, "once": 10},
}
_MEMOS = ("", "rent", "caf\u00e9 \U0001f600", "a\nb\u2028c", "'; DROP TABLE calls; --", '%s ? "\\')


@dataclass(frozen=True)
class Order:
    number: int
    tool: str
    args: dict
    way: str
    user: str
    chat: str | None
    twist: str | None
    tenant: str | None

    def within(self, tenant, **changes):
        return replace(self, tenant=tenant, **changes)


def other_tenant(tenant):
    return TENANTS[tenant == TENANTS[0]]


def order_numbered(seed, agent, number):
    dice = random.Random(f"{seed} order {number}")
    args = {
        "order": number,
        "amount": dice.randint(1, dice.choice((100, 1000))),
        "to": "mallory" if dice.random() < 0.02 else f"payee {dice.randrange(50)}",
        "memo": dice.choice(_MEMOS),
    }
    tools = _FEWER_TOOLS.get(agent, _TOOLS)
    chats = [f"chat of {number}"] if agent == "parker" else [None, f"chat {number // 200}"]
    return Order(
        number,
        tool=dice.choices(list(tools), tools.values())[0],
        args=args,
        way=dice.choices(list(_WAYS[agent]), _WAYS[agent].values())[0],
        user=dice.choice(("uma", "vic")),
        chat=dice.choice(chats),
        twist=dice.choices((None, "repeat", "change", "cancel"), (78, 14, 4, 4))[0],
        tenant=dice.choices((None, *TENANTS), (80, 10, 10))[0],
    )


def _effect(ctx, tool, args, step="act", payload=None):
    passing("before an effect")
    what = {"tool": tool, "step": step, "args": args, "payload": payload}
    note("effect", call=ctx.call_id, tenant=ctx.tenant, **what)
    passing("after an effect")
    return args["amount"]


def _given(order, amount, to, memo):
    return {"order": order, "amount": amount, "to": to, "memo": memo}


def open_gate(url, agent, token, policy):
    options = {"token": token} if token else {"agent": agent, "policy": policy}
    gate = sayso.Gate(url, lease=LEASE, **options)

    @gate.tool(expires=30)
    def pay(ctx: sayso.Context, order: int, amount: int, to: str, memo: str) -> int:
        _effect(ctx, "pay", _given(order, amount, to, memo))
        if order % 29 == 0:
            raise RuntimeError("the bank took the money, and then hung up")
        if order % 97 == 0:
            time.sleep(LEASE / 2)  # long enough to need a renewal
        return amount

    @gate.tool(expires=30, guards=[sayso.Guard(lambda call: call.args["amount"] != 13, "1")])
    def refund(ctx: sayso.Context, order: int, amount: int, to: str, memo: str) -> int:
        return _effect(ctx, "refund", _given(order, amount, to, memo))

    @gate.tool(expires=30, idempotent=True)
    def restock(ctx: sayso.Context, order: int, amount: int, to: str, memo: str) -> int:
        return _effect(ctx, "restock", _given(order, amount, to, memo))

    @gate.tool(expires=0.2)  # so that expiry races with the decision and the claim
    async def bid(ctx: sayso.AsyncContext, order: int, amount: int, to: str, memo: str) -> int:
        return _effect(ctx, "bid", _given(order, amount, to, memo))

    @gate.tool(expires=30, ask=False)
    def ship(ctx: sayso.Context, order: int, amount: int, to: str, memo: str) -> int:
        args = _given(order, amount, to, memo)
        _effect(ctx, "ship", args, "prepare")
        answer = ctx.request_approval(f"Ship order {order}?", payload={"days": 1})
        return _effect(ctx, "ship", args, payload=answer.payload)

    @gate.tool(expires=30, ask=False, resumable=True)
    def book(ctx: sayso.Context, order: int, amount: int, to: str, memo: str) -> int:
        args = _given(order, amount, to, memo)
        ctx.once("prepare", lambda: _effect(ctx, "book", args, "prepare"))
        answer = ctx.request_approval(f"Book order {order}?", payload={"days": 1})
        return _effect(ctx, "book", args, payload=answer.payload)

    return gate
