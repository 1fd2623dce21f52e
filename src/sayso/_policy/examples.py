"""A made-up call, to explain a policy with or to test it by."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from sayso._core.errors import InvalidInput, suggest
from sayso._core.model.background import background_of, check_context
from sayso._core.model.call import Effect
from sayso._core.model.commands import Proposal, ToolChecks
from sayso._core.record import Record
from sayso._core.values import normalize, normalize_arguments


class Trial(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """`ask` is whether the tool itself asks. Relative paths start from `folder`."""

    tool: Annotated[str, Meta(min_length=1)]
    args: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies it)
    context: dict[str, Any] = {}  # noqa: RUF012
    server: str | None = None
    agent: str = "default"
    tenant: str | None = None
    user: str | None = None
    chat: str | None = None
    ask: bool | None = None
    folder: Annotated[str, Meta(pattern=r"^[^\x00]*$")] | None = None


class Example(Trial, frozen=True, kw_only=True):
    """The last of `times` such calls must get `expect`, and by `rule` if that is given."""

    expect: Effect
    name: str | None = None
    rule: str | None = None
    times: Annotated[int, Meta(ge=1, le=10_000)] = 1


def read_trial(**given: object) -> Trial:
    try:
        return msgspec.convert(normalize(given, "the call"), Trial)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"That call is not valid: {error}.") from None


def read_example(table: dict[str, Any]) -> Example:
    known = Example.__struct_fields__
    for key in table:
        if key not in known:
            raise InvalidInput(
                f"unknown key {key!r} in this example. {suggest(key.lower(), known)}"
            )
    try:
        example = msgspec.convert(table, Example)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"this example is not valid: {error}.") from None
    normalize_arguments(example.args, "this example's args")
    return example


def proposal_of(trial: Trial, own: tuple[str, ...], *, is_here: bool = True) -> Proposal:
    """`own` is Sayso's own files. Unless the call `is_here`, no file is looked at."""
    from .matching.find_paths import find_targets, reaches_files
    from .matching.workspace import ELSEWHERE, Workspace

    arguments, targets = normalize_arguments(trial.args), None
    if reaches_files(trial.tool, arguments):
        workspace = Workspace.at(trial.folder or ".") if is_here else ELSEWHERE
        targets = find_targets(trial.tool, arguments, workspace, own)
    return Proposal(
        name=trial.tool,
        sent=arguments,
        review=ToolChecks(arguments=arguments, ask=trial.ask, targets=targets),
        agent=trial.agent,
        tenant=trial.tenant,
        user=trial.user,
        chat_id=trial.chat,
        server=trial.server,
        background=background_of(check_context(trial.context), None),
    )
