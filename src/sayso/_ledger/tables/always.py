"""Grants made by "always". Each covers one kind, and a call passes when all its kinds have one."""

from datetime import timedelta

from msgspec.structs import replace

from sayso._core.lifecycle.change import Change
from sayso._core.lifecycle.decide import approve_by_grant
from sayso._core.model.call import Call, Ruling
from sayso._core.model.decision import Decision
from sayso._core.model.targets import Kind
from sayso._core.rules.grants import ALWAYS_IDLE_DAYS, Grant
from sayso._policy.always import reach_of, still_asking
from sayso._store.transaction import Transaction
from sayso._system.ids import new_id

from . import eligibility, grants


def answer(transaction: Transaction, change: Change) -> None:
    """Approve a new call if its kinds are all granted. Otherwise, note which parts still ask."""
    call = change.call
    explanation = call.ruling.explanation
    if explanation is None or call.targets is None:
        return
    in_parts = (kind for part in explanation.parts if part.asks for kind in part.kinds)
    found = _granted(transaction, call, {*explanation.kinds, *in_parts})
    if explanation.kinds and all(kind.key in found for kind in explanation.kinds):
        # Locks are taken in one order, and a grant may have been revoked since it was read.
        held = [grants.locked(transaction, found[key].id) for key in sorted(found)]
        if all(grant.state == "live" for grant in held):
            used = [grants.use(transaction, grant, call, {}, change.now) for grant in held]
            approve_by_grant(change, used[0])
    elif found:
        explanation = still_asking(explanation, found, call, call.targets)
        change.update(ruling=replace(call.ruling, explanation=explanation))


def remember(transaction: Transaction, call: Call, kinds: tuple[Kind, ...], yes: Decision) -> None:
    """Make a grant for each kind that has none yet."""
    assert call.targets
    found = _granted(transaction, call, set(kinds))
    for kind in (kind for kind in kinds if kind.key not in found):
        grant = Grant(
            id=new_id(),
            kind=kind,
            reach=reach_of((kind,), call, call.targets),
            by=yes.by,
            authentication=yes.authentication,
            credential=yes.credential,
            created_at=yes.decided_at,
            expires_at=yes.decided_at + timedelta(days=ALWAYS_IDLE_DAYS),
            call_id=call.id,
            name=call.name,
            server=call.server,
            agent=call.agent,
            tenant=call.tenant,
            user=call.user,
            chat_id=None,
            tool_hash="",
            same={},
            vary=("*",),
            at_most={},
            when=None,
            places="",
            max_uses=None,
            total={},
            spent={},
        )
        grants.create(transaction, grant)


def lapsed(transaction: Transaction, call: Call, ruling: Ruling) -> list[str]:
    """Why "always" no longer covers a call that it approved. `ruling` is the one at the claim."""
    grant = grants.that_approved(transaction, call)
    if grant is None or grant.kind is None or ruling.effect != "ask":
        return []
    if not (ruling.explanation and (kinds := ruling.explanation.kinds)):
        return ['"always" no longer covers it']
    found = _granted(transaction, call, set(kinds))
    return [f'"always" no longer covers {kind.words}' for kind in kinds if kind.key not in found]


def _granted(transaction: Transaction, call: Call, kinds: set[Kind]) -> dict[str, Grant]:
    return {
        kind.key: grant
        for kind in kinds
        for grant in grants.live_for_kind(transaction, call, kind)
        if eligibility.approves_alone(transaction, grant.by, call)
    }
