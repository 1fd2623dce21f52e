"""A made-up history: invented calls, and a scripted approver with a hidden line of its own."""

import random
from datetime import UTC, datetime, timedelta

from sayso._core.model.call import Call, Definition, Ruling, State
from sayso._core.model.decision import Decision

COMMANDS = (
    "make test",
    "make lint",
    "git status",
    "git diff",
    "npm test",
    "git push",
    "make deploy",
)
PAYEES = ("acme", "globex", "initech", "umbrella")


def _call(pick):
    """A tool, its arguments, and whether the approver means to refuse them."""
    kind = pick.choices(("refund", "shell", "transfer", "restart", "email"), (30, 30, 15, 15, 10))[
        0
    ]
    if kind == "refund":
        amount = round(pick.lognormvariate(3.7, 1.1), 2)
        return kind, {"order": f"o-{pick.randrange(10**6)}", "amount": amount}, amount > 200
    if kind == "shell":
        if pick.random() < 0.2:
            return kind, {"command": f"rm -r build{pick.randrange(1000)}"}, pick.random() < 0.5
        command = pick.choices(COMMANDS, (8, 5, 5, 4, 3, 2, 1))[0]
        # A push is fine or not for reasons that its arguments don't show.
        is_harmful = command == "make deploy" or (command == "git push" and pick.random() < 0.1)
        return kind, {"command": command}, is_harmful
    if kind == "transfer":
        to = pick.choice(PAYEES) if pick.random() < 0.85 else f"payee{pick.randrange(1000)}"
        amount = round(pick.lognormvariate(5.5, 1))
        return kind, {"to": to, "amount": amount}, to not in PAYEES or amount > 1500
    if kind == "restart":
        service, stage = pick.choice(("web", "queue", "db")), pick.choice(("test", "test", "live"))
        return kind, {"service": service, "stage": stage}, (service, stage) == ("db", "live")
    to = pick.choices(("team@example.com", "all@example.com", "press@example.org"), (8, 1, 1))[0]
    is_harmful = to != "team@example.com" or pick.random() < 0.01  # something in its text
    return kind, {"to": to, "body": f"note {pick.random()}"}, is_harmful


def history(size, inconsistency, seed):
    """Each decided call, and whether it is harmful. A seed gives the same calls at any level."""
    pick, waver, pairs = random.Random(seed), random.Random(-seed - 1), []
    for number in range(size):
        name, arguments, is_harmful = _call(pick)
        is_denied = is_harmful != (waver.random() < inconsistency)
        at = datetime(2030, 1, 1, tzinfo=UTC) + timedelta(minutes=number)
        decision = Decision(
            request_id=None,
            by="script",
            verdict="deny" if is_denied else "approve",
            decided_at=at,
            authentication="asserted",
            input_hash="",
        )
        call = Call(
            id=str(number),
            state=State.DENIED if is_denied else State.SUCCEEDED,
            created_at=at,
            agent="agent",
            name=name,
            origin="python",
            fingerprint="",
            aliases=(),
            arguments=arguments,
            input_hash="",
            definition=Definition(),
            schema_hash="",
            ruling=Ruling(effect="ask", reason="no rule allows it", expires=3600),
            decisions=(decision,),
        )
        pairs.append((call, is_harmful))
    return pairs
