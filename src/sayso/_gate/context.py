"""What a running tool can do: ask a person, and keep a step from repeating."""

import json
import threading
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NoReturn

from msgspec.structs import replace

from sayso._contract.ledger import Inputs, Ledger
from sayso._core.errors import Conflict, Failed, InvalidInput, OutcomeUnknown, describe
from sayso._core.lifecycle.change import question_hash
from sayso._core.model.background import context_of
from sayso._core.model.call import Call, Question, State, Step
from sayso._core.model.decision import Decision
from sayso._core.redaction import scrub
from sayso._core.schemas import MAX_PAYLOAD, shape_of
from sayso._core.values import (
    MAX_BYTES,
    check_name,
    check_text,
    deep_copy,
    normalize,
    same,
    truncate,
)

from .flow import Flow, Invoke, Query, query, run_async, run_sync
from .outcome import error_of
from .results import to_text


class Suspended(BaseException):
    """Raised to leave a resumable tool. It is not an `Exception`, so the tool won't catch it."""


# Waits inside the tool until this run may continue, or the call has ended.
Waiter = Callable[[Call], Flow[Call]]


class RunState:
    """The state behind a tool's `Context`. Each entry into the tool gets a new one."""

    def __init__(self, ledger: Ledger, call: Call, inputs: Inputs, wait: Waiter) -> None:
        assert call.run_id
        self.call = call
        self.run_id = call.run_id
        self.leaving: tuple[Question, str | None] | None = None  # asked after leaving the tool
        self.cut_off: OutcomeUnknown | None = None  # set if an earlier entry left a step unfinished
        self._ledger = ledger
        self._secrets = [
            arguments.get(name)
            for name in call.definition.secret
            for arguments in (inputs.sent, inputs.arguments)
        ] + list(inputs.secrets)
        self._wait = wait
        self._asked: defaultdict[str, int] = defaultdict(int)
        self._steps = {step.name: step for step in (*call.steps, *inputs.steps)}
        self._open_steps: set[str] = set()

    @property
    def was_approved(self) -> bool:
        """Whether a person was asked, as opposed to the policy allowing the call."""
        return self.call.request is not None

    def request_approval(
        self, message: str, metadata: Any = None, payload: Any = None
    ) -> Flow[Decision]:
        self._raise_if_stopped()
        model = _model_of(payload)
        question = self._question(message, metadata, payload, model)
        refusal = None
        while True:
            decision = yield from self._answer(question, refusal)
            if model is None:
                return decision
            try:
                return replace(
                    decision, payload=model.model_validate_json(json.dumps(decision.payload))
                )
            except ValueError as error:
                refusal = scrub(f"the payload was refused: {_problems(error)}", self._secrets)

    def once(self, name: str, function: Callable[[], Any]) -> Flow[Any]:
        self._raise_if_stopped()
        if check_name(name, "A step's name") in self._open_steps:
            raise InvalidInput(f"Step {name!r} is already running. Give each step its own name.")
        if name in self._steps:
            return self._replay(self._steps[name])
        self._open_steps.add(name)
        try:
            yield from self._record(Step(name=name))
            try:
                value = yield Invoke(function)
            except Exception as error:
                yield from self._record(Step(name=name, error=truncate(describe(error))))
                raise
            step = _ended_step(name, value)
            yield from self._record(step)
        finally:
            self._open_steps.discard(name)
        return self._replay(step)

    def note(self, name: str, value: Any) -> Flow[None]:
        """Store a small value for later entries into the tool, replacing an earlier one."""
        return self._record(_ended_step(name, value))

    def noted(self, name: str) -> Any:
        return self._replay(self._steps[name]) if name in self._steps else None

    def leave(self, question: Question) -> NoReturn:
        """Leave a resumable tool to ask this question, even if it was answered before."""
        message = scrub(question.message, self._secrets)
        metadata = scrub(question.metadata, self._secrets)
        self.leaving = (replace(question, message=message, metadata=metadata), None)
        raise Suspended

    def was_just_approved(self, question: Question | None = None) -> bool:
        """Whether this entry followed an unedited approval of `question`, or of any question."""
        request = self.call.request
        if request is None or request.message is None or request.state != "approved":
            return False
        if any(decision.edited for decision in request.decisions):
            return False
        return question is None or same(
            scrub([question.message, question.metadata], self._secrets),
            [request.message, request.metadata],
        )

    def _raise_if_stopped(self) -> None:
        """Raise if the tool must not continue, even if it caught the first exception."""
        if self.leaving:
            raise Suspended
        if self.cut_off:
            raise self.cut_off
        self._raise_if_over()

    def _raise_if_over(self) -> None:
        call = self.call
        if call.state is State.SUCCEEDED or call.run_id != self.run_id:
            raise Conflict(f"This run of call {call.id} is over, and its context can't be used.")
        if call.ended_at or call.state is State.UNKNOWN:
            raise error_of(call)

    def _question(self, message: str, metadata: Any, payload: Any, model: Any) -> Question:
        if not (text := check_text(message, "message")):
            raise InvalidInput("request_approval needs a message that says what is asked.")
        is_class = isinstance(payload, type)
        if model is None:
            default = normalize(payload, "payload", MAX_PAYLOAD)
            schema = None if payload is None else shape_of(payload)
        else:
            schema = normalize(model.model_json_schema(), "The payload's schema")
            default = (
                _prefill(schema) if is_class else payload.model_dump(mode="json", by_alias=True)
            )
        if scrub(default, self._secrets) != default:
            raise InvalidInput("A default payload is shown and signed, so it can't hold a secret.")
        return Question(
            message=scrub(text, self._secrets),
            metadata=scrub(normalize(metadata, "metadata"), self._secrets),
            payload=normalize(default, "payload", MAX_PAYLOAD),
            payload_schema=schema,
            has_default=payload is not None and not is_class,
        )

    def _answer(self, question: Question, refusal: str | None) -> Flow[Decision]:
        """Get the approval of a question, asking people only if none is stored.

        A resumed tool repeats its questions, so the nth time that it asks one, it gets the nth
        approval of that same question.
        """
        asked = question_hash(question)
        while True:
            given = [each.decision for each in self.call.answers if each.question == asked]
            if len(given) > self._asked[asked]:
                self._asked[asked] += 1
                return given[self._asked[asked] - 1]
            if self.call.definition.resumable:
                if self._open_steps:
                    raise InvalidInput("A resumable tool can't ask while a ctx.once step runs.")
                self.leaving = (question, refusal)
                raise Suspended
            held = yield from query(
                self._ledger.calls.ask, self.call.id, self.run_id, question, refusal
            )
            self.call = yield from self._wait(held)
            self._raise_if_over()

    def _record(self, step: Step) -> Flow[None]:
        record = self._ledger.calls.record_step
        yield Query(lambda: record(self.call.id, self.run_id, step), essential=True)
        self._steps[step.name] = step

    def _replay(self, step: Step) -> Any:
        """Return what a recorded step returned, or raise if it failed or never ended."""
        if step.result is not None:
            return json.loads(step.result)
        if step.error is not None:
            raise Failed(f"Step {step.name!r} failed: {step.error}", call_id=self.call.id)
        reason = f"step {step.name!r} was cut off midway"
        self.cut_off = OutcomeUnknown(reason, call_id=self.call.id, reason=reason)
        raise self.cut_off


def _ended_step(name: str, value: Any) -> Step:
    try:
        text = to_text(value)
    except Exception:
        text = None
    if text is None or len(text) > MAX_BYTES:
        problem = (
            "it ran, but returned what can't be stored. Return small JSON data, such as an id."
        )
        return Step(name=name, error=problem)
    return Step(name=name, result=text)


def _model_of(payload: Any) -> Any:
    """The payload's Pydantic model class, or None if it is plain data."""
    kind = payload if isinstance(payload, type) else type(payload)
    return kind if hasattr(kind, "model_validate_json") else None


def _prefill(schema: dict[str, Any]) -> dict[str, Any]:
    properties = schema.get("properties", {})
    return {name: each["default"] for name, each in properties.items() if "default" in each}


def _problems(error: Any) -> str:
    listed = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
    return truncate("; ".join(listed), 1000)


class _Context:
    def __init__(self, state: RunState) -> None:
        self._state = state

    @property
    def call_id(self) -> str:
        return self._state.call.id

    @property
    def idempotency_key(self) -> str:
        """A key for downstream APIs.

        It stays the same each time the tool is entered for this call.
        """
        return self._state.call.id

    @property
    def tenant(self) -> str | None:
        return self._state.call.tenant

    @property
    def user(self) -> str | None:
        return self._state.call.user

    @property
    def chat(self) -> str | None:
        return self._state.call.chat_id

    @property
    def context(self) -> dict[str, Any]:
        """The application's facts about the call, as they were when it was proposed."""
        context: dict[str, Any] = deep_copy(context_of(self._state.call.background))
        return context


class Context(_Context):
    """Give a tool a parameter of this type to let it ask a person while it runs."""

    def __init__(self, state: RunState) -> None:
        super().__init__(state)
        self._one_at_a_time = threading.Lock()

    def request_approval(
        self, message: str, *, metadata: Any = None, payload: Any = None
    ) -> Decision:
        """Ask a person, and return the decision if they approve. Any other ending raises.

        `payload` asks for a structured answer: it is a default value or a Pydantic model class.
        """
        with self._one_at_a_time:
            return run_sync(self._state.request_approval(message, metadata, payload))

    def once(self, name: str, fn: Callable[[], Any]) -> Any:
        """Run `fn` at most once in this call.

        Every entry into the tool gets its result, as JSON.
        """
        return run_sync(self._state.once(name, fn))


class AsyncContext(_Context):
    """`Context`, for async tools."""

    def __init__(self, state: RunState) -> None:
        import asyncio  # slow to import, so sync programs never load it

        super().__init__(state)
        self._one_at_a_time = asyncio.Lock()

    async def request_approval(
        self, message: str, *, metadata: Any = None, payload: Any = None
    ) -> Decision:
        """See `Context.request_approval`."""
        async with self._one_at_a_time:
            return await run_async(self._state.request_approval(message, metadata, payload))

    async def once(self, name: str, fn: Callable[[], Any]) -> Any:
        """See `Context.once`. `fn` may be sync or async."""
        return await run_async(self._state.once(name, fn))
