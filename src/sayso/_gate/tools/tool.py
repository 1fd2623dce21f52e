"""`Tool`: what the gate knows about a tool of any kind, and the checks that run in its process."""

import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn, Protocol

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sayso._core import known_tools
from sayso._core.errors import InvalidInput, describe
from sayso._core.lifecycle.claim import has_other_code
from sayso._core.model.background import context_of
from sayso._core.model.call import Call, Definition, GuardVersion, Origin
from sayso._core.model.commands import Proposal, ToolChecks
from sayso._core.model.decision import ASK_ADMINS, Ask
from sayso._core.model.targets import Targets
from sayso._core.schemas import ArgumentCheck, Schema
from sayso._core.values import (
    Arguments,
    changed_names,
    deep_copy,
    digest,
    normalize_arguments,
    truncate,
)
from sayso._gate.flow import Flow, Invoke, query
from sayso._gate.shared import SharedState
from sayso._policy.approvers import deciders_in
from sayso._policy.conditions import Condition
from sayso._policy.matching.find_paths import find_targets, reaches_files
from sayso._policy.matching.workspace import ELSEWHERE, Workspace, own_files
from sayso._policy.rules import variables_of
from sayso._undo import keep

from .guards import Guard, ToolCall, versions_of
from .injection import Injector, with_injected

Subject = Call | Proposal  # a call before or after the ledger has recorded it
AskOption = bool | Condition | Callable[[ToolCall], Any] | None


class Bound(Struct, frozen=True):
    """A call's validated arguments."""

    values: dict[str, Any]  # what the tool gets
    arguments: Arguments  # the same as JSON: what people see, and what is hashed


class Binder(Protocol):
    """Turns what a caller sent into what a tool takes. It refuses with `InvalidInput`."""

    @property
    def schema(self) -> Schema | None: ...

    def to_json(self, given: Any) -> Arguments: ...

    def bind(self, sent: Arguments) -> Bound: ...


class JSONBinder:
    """The `Binder` of a tool that takes JSON unconverted, checked against its schema if any."""

    def __init__(self, schema: Schema | None) -> None:
        self.schema = schema
        self._check = ArgumentCheck(schema)

    def to_json(self, given: Any) -> Arguments:
        return normalize_arguments(given)

    def bind(self, sent: Arguments) -> Bound:
        self._check(sent)
        return Bound(deep_copy(sent), sent)


def _runs_elsewhere(values: dict[str, Any], state: object) -> NoReturn:
    raise AssertionError("A forwarded call is never entered in this process.")


@dataclass(frozen=True, kw_only=True)
class Tool:
    """A tool of any kind: how to validate its arguments, what to check, and what to run."""

    name: str
    binder: Binder
    body: Callable[[dict[str, Any], Any], Any] = _runs_elsewhere  # gets the values and a RunState
    is_async: bool = False
    takes_context: bool = False
    definition: Definition = Definition()  # noqa: RUF009 (frozen)
    description: str | None = None
    server: str | None = None
    origin: Origin = "python"
    ask: AskOption = None
    flags: tuple[AskOption, ...] = ()  # more like `ask`; if any is true, a person is asked
    guards: tuple[Guard, ...] = ()
    preview: Callable[[ToolCall], Any] | None = None
    workspace: Workspace | None = None  # where its files are, if not in this process's folder
    keeps_unheld_results: bool = True
    injectors: tuple[Injector, ...] = ()
    unfilled: tuple[str, ...] = ()  # the parameters that only a direct caller can pass

    def with_passed(self, passed: dict[str, Any]) -> "Tool":
        """A copy that has a direct caller's values for the parameters marked `Inject()`."""
        if not passed:
            return self
        return dataclasses.replace(
            self, body=lambda values, state: self.body(values | passed, state), unfilled=()
        )

    def enter(self, subject: Subject, bound: Bound, state: Any) -> Flow[Any]:
        """Call the tool's own code, with its injected parameters filled in."""
        body = functools.partial(self._invoke, bound.values, state)
        if not self.injectors:
            return body()
        return with_injected(self.injectors, _view(subject, bound), body, self.is_async)

    def _invoke(self, values: dict[str, Any], state: Any, /, **injected: Any) -> Flow[Any]:
        if injected:  # otherwise make no copy, since an adapter's values are a subclass of dict
            values = values | injected
        return (yield Invoke(functools.partial(self.body, values, state)))

    @functools.cached_property
    def guard_versions(self) -> tuple[GuardVersion, ...]:
        return versions_of(self.guards)

    @functools.cached_property
    def _schema_hash(self) -> str:
        return digest(self.binder.schema)

    @property
    def runs_checks(self) -> bool:
        # Whether proposing a call runs the user's code: a guard, a preview or an `ask` function.
        return bool(self.guards or self._has_preview or callable(self.ask))

    @property
    def _has_preview(self) -> bool:
        return self.preview is not None or (
            (self.name in known_tools.WRITES or self.name == known_tools.COMMIT_TOOL)
            and self._has_files_here
        )

    @property
    def _has_files_here(self) -> bool:
        """Whether it is a coding agent's tool, a file server's or a command, on this machine."""
        is_known_kind = self.origin in ("mcp", "hook", "shell")
        return is_known_kind and self.workspace is not None and self.workspace.is_here

    def edited_paths(self, targets: Targets | None) -> tuple[str, ...]:
        """The files that Sayso copies before a call, so that the call can be undone."""
        return keep.edited_paths(self.name, targets) if self._has_files_here else ()

    def differs_from(self, call: Call) -> bool:
        """Whether the tool has changed since `call` was made, so that a claim would ask again."""
        now = (self.guard_versions, self._schema_hash, self.definition.version)
        then = (call.guards, call.schema_hash, call.definition.version)
        return now != then or has_other_code(call.definition, self.definition)

    def blank_review(self, arguments: Arguments, invalid: str | None = None) -> ToolChecks:
        """The tool's description for the ledger, with none of its checks run."""
        return ToolChecks(
            arguments=arguments,
            definition=self.definition,
            input_schema=self.binder.schema,
            schema_hash=self._schema_hash,
            description=self.description,
            guards=self.guard_versions,
            invalid=invalid and truncate(invalid),
        )

    def rebind(self, sent: Arguments, approved: Arguments) -> Bound:
        """Validate again, aiming to reproduce the approved arguments if they are still valid.

        Starting from what was sent converts each value only once. A default such as a new id
        differs every time, so the approved value is used in its place.
        """
        fresh = self.binder.bind(sent)
        if fresh.arguments == approved:  # the claim compares exactly
            return fresh
        drifted = changed_names(fresh.arguments, approved)
        if pins := {name: approved[name] for name in drifted if name in approved}:
            try:
                pinned = self.binder.bind(sent | pins)
            except InvalidInput:
                return fresh
            if not changed_names(pinned.arguments, approved):
                return pinned
        return fresh

    def review(
        self, subject: Subject, bound: Bound, runtime: SharedState | None, *, early: bool
    ) -> Flow[ToolChecks]:
        """Run the tool's guards, `ask` and preview, and find the files that the call touches.

        `early` is true before anyone is asked, and false just before the tool runs.
        """
        review = self.blank_review(bound.arguments)
        for guard in self.guards:
            if guard.before_asking or not early:
                rejection = yield from _run_guard(guard, _view(subject, bound))
                if rejection:
                    return replace(review, rejection=truncate(rejection))
        # "Always" holds for one project, so these need their targets even with no file.
        if self.origin in ("hook", "mcp") or reaches_files(self.name, bound.arguments):
            review = replace(review, targets=self._targets(bound.arguments, runtime))
            if paths := self.edited_paths(review.targets):
                review = replace(review, doubt=keep.obstacle(paths))
        if self.ask is not None:
            review = yield from self._with_asks(review, subject, bound)
        if self._has_preview and (yield from _may_be_shown(subject, review, early, runtime)):
            try:
                review = replace(review, preview=(yield from self._details(subject, bound)))
            except Exception as error:
                review = _with_doubt(review, "preview", error)
        return review

    def _targets(self, arguments: Arguments, runtime: SharedState | None) -> Targets | None:
        """The files that the call touches, or None if unknown, which the policy treats as doubt."""
        naming_files = (*known_tools.command_names(arguments), *known_tools.path_names(arguments))
        if not set(naming_files).isdisjoint(self.definition.secret):  # targets are not masked
            return None
        try:
            own = own_files(runtime.url, runtime.ledger.policy_source.path) if runtime else ()
            return find_targets(self.name, arguments, self._workspace(), own)
        except (OSError, ValueError):  # such as a working folder that was deleted
            return None

    def _workspace(self) -> Workspace:
        if self.workspace is None and self.origin in ("browser", "provider", "mcp"):
            return ELSEWHERE
        return self.workspace or Workspace.of_this_process()

    def _details(self, subject: Subject, bound: Bound) -> Flow[dict[str, Any] | None]:
        from sayso._previews.details import details_of
        from sayso._previews.files import file_diffs

        from .preview import in_time

        arguments, secret = bound.arguments, self.definition.secret
        if self.preview:
            compute = functools.partial(self.preview, _view(subject, bound))
        else:
            compute = functools.partial(file_diffs, self.name, arguments, self._workspace(), secret)
        secrets = [arguments[name] for name in secret if name in arguments]
        earlier = subject.request.details if isinstance(subject, Call) and subject.request else None
        return in_time(compute, lambda value: details_of(value, secrets, earlier))

    def _with_asks(self, review: ToolChecks, subject: Subject, bound: Bound) -> Flow[ToolChecks]:
        """Add what `ask` and the flags say. Each is evaluated, since any may name approvers."""
        for option in (self.ask, *self.flags):
            try:
                answer = yield from _evaluate(option, subject, bound)
            except Exception as error:
                review = _with_doubt(review, "ask", error)
                # A function that failed might have named approvers, which a condition can't.
                answer = ASK_ADMINS if callable(option) else review.ask
            if isinstance(answer, Ask):
                review = replace(review, ask=True, asks=(*review.asks, answer))
            elif not review.ask:
                review = replace(review, ask=answer)
        return review


def _evaluate(option: AskOption, subject: Subject, bound: Bound) -> Flow[bool | Ask | None]:
    if isinstance(option, Condition):
        return option.holds(variables_of(subject, bound.arguments))
    if not callable(option):
        return option
    answer = yield Invoke(functools.partial(option, _view(subject, bound)))
    if isinstance(answer, Ask):
        answer = msgspec.json.decode(msgspec.json.encode(answer), type=Ask)  # as a server gets it
        deciders_in(answer)
        return answer
    if answer is None and _names_ask(option):
        return False
    if not isinstance(answer, bool):  # a forgotten `return` must not mean "no need to ask"
        raise TypeError(f"it returned {type(answer).__name__}, not True, False or a sayso.Ask")
    return answer


def _names_ask(function: Callable[..., Any]) -> bool:
    """Whether a function's own code makes an `Ask`, so that returning none means "don't ask"."""
    function = inspect.unwrap(getattr(function, "func", function))
    return "Ask" in getattr(getattr(function, "__code__", None), "co_names", ())


def _may_be_shown(
    subject: Subject, review: ToolChecks, early: bool, runtime: SharedState | None
) -> Flow[bool]:
    """Whether a person may be asked, so that a preview is worth computing.

    If this says no and a person is asked after all, the claim asks again with a preview.
    """
    if isinstance(subject, Call):
        return subject.request is not None or subject.ruling.effect != "allow"
    if runtime is None or not early:  # a proposal is checked late only if it is allowed
        return early
    return not (yield from query(runtime.ledger.calls.allows, replace(subject, review=review)))


def _with_doubt(review: ToolChecks, check: str, error: Exception) -> ToolChecks:
    return replace(review, doubt=truncate(f"the tool's {check} failed: {describe(error)}", 500))


def _run_guard(guard: Guard, call: ToolCall) -> Flow[str | None]:
    try:
        verdict = yield Invoke(functools.partial(guard.check, call))
    except Exception as error:
        return f"guard {guard.name} failed: {describe(error)}"
    if verdict is None or verdict is True:
        return None
    if isinstance(verdict, str) and verdict:
        return verdict
    if verdict is False or verdict == "":
        return f"guard {guard.name} rejected it"
    return f"guard {guard.name} returned a {type(verdict).__name__}, not a message, None or a bool"


def _view(subject: Subject, bound: Bound) -> ToolCall:
    return ToolCall(
        name=subject.name,
        args=copy.deepcopy(bound.values),  # so that a check can't change what runs
        agent=subject.agent,
        tenant=subject.tenant,
        user=subject.user,
        chat=subject.chat_id,
        key=subject.key,
        server=subject.server,
        context=deep_copy(context_of(subject.background)),
    )
