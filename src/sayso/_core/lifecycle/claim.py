"""The check just before a tool runs: is this still the call that was approved?"""

from datetime import datetime

from sayso._core.model.call import (
    Call,
    Definition,
    GuardVersion,
    Pause,
    ReplayedAnswer,
    Revalidation,
    Ruling,
    State,
)
from sayso._core.model.commands import Claim, Run, ToolChecks
from sayso._core.model.targets import redirections
from sayso._core.rules.rulings import strictest, tightened
from sayso._core.values import changed_names, digest

from .change import Change, question_hash, question_of

_BINDING_TRAITS = ("version", "secret", "idempotent", "resumable")


def is_claimable(call: Call, run_id: str | None, now: datetime | None = None) -> bool:
    """Whether the run `run_id` may try to claim this call.

    An unknown outcome can be claimed only to run an idempotent tool again before it expires.
    """
    if call.state is State.UNKNOWN:
        in_time = now is None or (call.expires_at is not None and now < call.expires_at)
        return call.rerunnable and in_time
    if call.pause:
        return False
    # A tool that waits for an answer without leaving keeps its lease, so only its run may go on.
    return call.state is State.APPROVED and (call.lease_until is None or call.run_id == run_id)


def is_current(change: Change, command: Claim) -> bool:
    """Whether the claim was made for the call's current version. A stale claim does nothing."""
    call = change.call
    return (
        command.version == call.version
        and command.waiter in (None, call.waiter)
        and is_claimable(call, command.run.id, change.now)
    )


def ruling_stands(
    call: Call, review: ToolChecks, input_hash: str, policy_version: str | None
) -> bool:
    """Whether the policy's inputs are unchanged, so that it need not be evaluated again."""
    return (
        (call.ruling.effect == "ask" or not review.ask)
        and not review.asks
        and not (review.invalid or review.rejection or review.doubt or call.ruling.is_budgeted)
        and (call.ruling.policy_version, call.input_hash) == (policy_version, input_hash)
        and (call.definition, call.targets) == (review.definition, review.targets)
    )


def claim(
    change: Change,
    review: ToolChecks,
    input_hash: str,
    run: Run | None,
    ruling: Ruling,
    lapsed: list[str],
) -> None:
    """Start the run if there is one, block the call, or ask again.

    `lapsed` lists the reasons why earlier approvals no longer count, if there are any.
    """
    call = change.call
    if ruling.effect == "deny":
        _refuse(change, review, ruling)
    elif not (changes := _differences(call, review, input_hash, ruling) + lapsed):
        if run:
            start(change, run, ruling.policy_version)
    elif call.state is not State.UNKNOWN:
        _ask_again(change, review, ruling, changes)


def _differences(call: Call, review: ToolChecks, input_hash: str, ruling: Ruling) -> list[str]:
    """What has changed since the call was approved or allowed, in words for the approver."""
    changes = []
    if input_hash != call.input_hash:
        names = ", ".join(changed_names(call.arguments, review.arguments))
        changes.append(f"the arguments changed: {names or 'they no longer match their hash'}")
    if review.schema_hash != call.schema_hash:
        changes.append("the tool's schema changed")
    if review.definition != call.definition:
        changes += _definition_changes(call.definition, review.definition)
    if review.guards != call.guards:
        changes += _guard_changes(call.guards, review.guards)
    # Once a tool has started, its own work changes what a preview would show.
    if call.started_at is None:
        changes += redirections(call.targets, review.targets)
        if _preview_hash(call, review) != call.preview_hash:
            changes.append("the preview changed")
    if ruling is call.ruling:
        return changes
    if call.ruling.effect == "ask":
        newly = (name for name in ruling.exceeded if name not in call.ruling.exceeded)
        changes += [f"it is now over the budget of rule {name!r}" for name in newly]
    return changes + tightened(call.ruling, ruling)


def start(change: Change, run: Run, policy_version: str | None = None) -> None:
    """Spend the approval, and give the lease to this run."""
    call = change.call
    question = question_of(call.request)
    # A paused call is claimed more than once, but each approval may answer only one question.
    is_spent = (
        call.answers and call.answers[-1].decision.request_id == call.decisions[-1].request_id
    )
    if question and call.state is State.APPROVED and not is_spent:
        answer = ReplayedAnswer(question=question_hash(question), decision=call.decisions[-1])
        change.update(answers=(*call.answers, answer))
    started = {
        "run_id": run.id,
        "started_at": call.started_at or change.now,
        "lease_until": change.after(run.lease),
        "rerunnable": False,
        "revalidation": Revalidation(result="passed", checked_at=change.now),
    }
    kind = "rerun" if call.state is State.UNKNOWN else "forwarded" if run.forward else "claimed"
    change.move(
        kind,
        started,
        inputHash=call.input_hash,
        guards=call.guards or None,
        policyVersion=policy_version or call.ruling.policy_version,
    )


def _refuse(change: Change, review: ToolChecks, ruling: Ruling) -> None:
    """Block a call that its tool or the policy now refuses."""
    call, request = change.call, change.call.request
    if call.state is State.UNKNOWN:
        return  # the tool may have run, so "blocked" would be untrue
    by_the_tool = review.invalid or review.rejection
    edited = [name for vote in request.decisions for name in vote.edited] if request else []
    if edited and by_the_tool and call.started_at is None:
        _undo_edit(change, review, f"the edit of {', '.join(edited)} was refused: {ruling.reason}")
        return
    change.update(
        guards=review.guards,
        revalidation=Revalidation(
            result="blocked", checked_at=change.now, changes=(ruling.reason,)
        ),
    )
    change.move("blocked", reason=ruling.reason, policyVersion=ruling.policy_version)


def _undo_edit(change: Change, review: ToolChecks, why: str) -> None:
    """Drop an edit that the tool refused, and ask again about the agent's own arguments.

    The mistake was the approver's, so it should not block the call.
    """
    call, request = change.call, change.call.request
    assert request
    assert call.original_arguments is not None
    original = call.original_arguments
    change.update(
        arguments=original,
        input_hash=digest(original),
        sent=call.original_sent,
        original_arguments=None,
        original_sent=None,
        targets=call.original_targets or call.targets,
        original_targets=None,
        revalidation=Revalidation(result="changed", checked_at=change.now, changes=(why,)),
    )
    change.open_request(
        description=review.description,
        input_schema=review.input_schema,
        details=request.details,
        supersedes=request.id,
        changes=(why,),
        previous_arguments=call.arguments,
    )


def _ask_again(change: Change, review: ToolChecks, ruling: Ruling, changes: list[str]) -> None:
    """Update the call to what was just checked, and open a request that says what changed."""
    call = change.call
    input_hash, preview_hash = digest(review.arguments), _preview_hash(call, review)
    shown = call.request.details if call.request else None
    change.update(
        arguments=review.arguments,
        input_hash=input_hash,
        sent=call.inputs,
        definition=review.definition,
        schema_hash=review.schema_hash,
        guards=review.guards,
        preview_hash=preview_hash,
        targets=review.targets,
        original_targets=call.original_targets
        or (call.targets if call.original_arguments else None),
        ruling=strictest(call.ruling, ruling),
        revalidation=Revalidation(result="changed", checked_at=change.now, changes=tuple(changes)),
    )
    change.open_request(
        question_of(call.request),
        description=review.description,
        input_schema=review.input_schema,
        details=review.preview,
        supersedes=call.request.id if call.request else None,
        changes=tuple(changes),
        previous_arguments=None if input_hash == call.input_hash else call.arguments,
        previous_details=None if preview_hash == call.preview_hash else shown,
    )


def _preview_hash(call: Call, review: ToolChecks) -> str | None:
    if review.has_same_preview:
        return call.preview_hash
    return digest(review.preview) if review.preview else None


def _definition_changes(old: Definition, new: Definition) -> list[str]:
    changes = [
        f"the tool's {trait} changed from {getattr(old, trait)!r} to {getattr(new, trait)!r}"
        for trait in _BINDING_TRAITS
        if getattr(old, trait) != getattr(new, trait)
    ]
    if old.version == new.version and has_other_code(old, new):
        changes.append("the tool's code changed")
    return changes


def has_other_code(old: Definition, new: Definition) -> bool:
    """Whether the tool's code changed. A call stored without a code hash counts as unchanged."""
    return old.code is not None and set(old.code.split()).isdisjoint((new.code or "").split())


def _guard_changes(old: tuple[GuardVersion, ...], new: tuple[GuardVersion, ...]) -> list[str]:
    before, after = ({guard.name: guard.version for guard in each} for each in (old, new))
    changes = [f"guard {name} was removed" for name in before if name not in after]
    for name, version in after.items():
        if name not in before:
            changes.append(f"guard {name} was added")
        elif before[name] != version:
            changes.append(f"guard {name} changed from version {before[name]} to {version}")
    return changes


def hold_for_pause(change: Change, pause: Pause | None) -> None:
    """Mark an approved call as held by this pause, or release it if `pause` is None."""
    call = change.call
    if call.state is State.APPROVED and call.pause != pause:
        change.update(pause=pause, was_paused=True)
        if pause:
            change.note("held_by_pause", by=pause.by, reason=pause.reason)
        else:
            change.note("pause_lifted")


def version_of_tool(
    definition: Definition, schema_hash: str, guards: tuple[GuardVersion, ...]
) -> str:
    """A hash that two tools share if a call approved for one would pass the other's claim."""
    traits = [definition.version, *definition.secret, definition.idempotent, definition.resumable]
    traits += [definition.source_hash] if definition.code else []
    return digest([traits, schema_hash, {guard.name: guard.version for guard in guards}])[:32]
