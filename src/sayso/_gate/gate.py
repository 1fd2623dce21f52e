"""The gate: Sayso's Python API."""

import functools
import inspect
import os
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, contextmanager
from contextvars import copy_context
from decimal import Decimal
from typing import Any, Concatenate, Literal, ParamSpec, Protocol, Self, TypeVar, Unpack, overload

import msgspec
from msgspec import UNSET

from sayso._contract.ledger import Ledger
from sayso._core.durations import Duration, seconds
from sayso._core.errors import InvalidInput
from sayso._core.model.call import Pause, Request
from sayso._core.model.commands import Approve, Deny, SendBack
from sayso._core.rules.grants import Grant, Terms
from sayso._core.values import check_name

from .context import AsyncContext, Context
from .direct import DirectCall
from .flow import Flow, aquery, run_async, run_sync
from .outcome import Outcome
from .parking import Parked
from .running.waiting import answered
from .runtime import GateRuntime, Scope, wait_seconds
from .tools.functions import ToolOptions, function_tool
from .tools.schemas import Style, check_style, definition_of

P = ParamSpec("P")
R = TypeVar("R")
G = TypeVar("G")

Given = dict[str, Any] | str | None


Amounts = Mapping[str, float | Decimal]


def async_twin(
    method: Callable[Concatenate[G, P], R],
) -> Callable[Concatenate[G, P], Coroutine[Any, Any, R]]:
    """The async version of a `Gate` method that is one short query and never waits for a person."""

    @functools.wraps(method)
    async def twin(self: G, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await aquery(copy_context().run, method, self, *args, **kwargs)

    twin.__name__ = f"a{method.__name__}"
    twin.__qualname__ = f"Gate.{twin.__name__}"
    return twin


class _Decorator(Protocol):
    """A decorator that keeps a function's signature, apart from a leading context parameter."""

    @overload
    def __call__(
        self,
        function: Callable[Concatenate[Context, P], R] | Callable[Concatenate[AsyncContext, P], R],
        /,
    ) -> Callable[P, R]: ...
    @overload
    def __call__(self, function: Callable[P, R], /) -> Callable[P, R]: ...


class Gate:
    """Holds tool calls until they may run, and runs each at most once.

    `url` is the ledger (default: `SAYSO_URL`, else a file of the user's own) and `policy` the path
    of a policy file. `wait` is how long a direct call waits for a person; with `None` it waits
    until the request expires. If a running tool's process does not report for `lease` seconds, the
    call's outcome is unknown.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        policy: str | os.PathLike[str] | None = None,
        agent: str | None = None,
        token: str | None = None,
        wait: Duration | None = None,
        lease: Duration = 30,
    ) -> None:
        self._runtime = GateRuntime(
            url, policy=policy, agent=agent, token=token, wait=wait, lease=lease
        )
        self._direct: dict[Callable[..., Any], DirectCall] = {}
        self._as_text: dict[Callable[..., Any], Callable[..., Any]] = {}

    @overload
    def tool(
        self,
        function: Callable[Concatenate[Context, P], R] | Callable[Concatenate[AsyncContext, P], R],
        /,
        **options: Unpack[ToolOptions],
    ) -> Callable[P, R]: ...
    @overload
    def tool(
        self, function: Callable[P, R], /, **options: Unpack[ToolOptions]
    ) -> Callable[P, R]: ...
    @overload
    def tool(self, /, **options: Unpack[ToolOptions]) -> _Decorator: ...
    def tool(
        self, function: Callable[..., Any] | None = None, /, **options: Unpack[ToolOptions]
    ) -> Any:
        """Gate a sync or async function. Calling the result goes through the gate, and waits.

        `ask` is a bool, a CEL condition or a function of the call, which may return an `Ask`.
        Unset, the policy decides.
        `summary` is a template such as "Send {amount} to {to}". `secret` names arguments to mask.
        An `idempotent` tool may run again after a crash. A `resumable` one is left while it
        waits for an answer, and entered again later.
        """
        if function is None:
            return functools.partial(self.tool, **options)
        tool, signature, by_name = function_tool(function, options)
        self._runtime.register(tool, function)
        direct = DirectCall(self._runtime, tool, function, signature, by_name, self._runtime.wait)
        as_text = direct._replace(as_text=True)
        wrapper, text_wrapper = direct.wrapper(), as_text.wrapper()
        self._direct |= {wrapper: direct, text_wrapper: as_text}
        self._as_text[wrapper] = text_wrapper
        return wrapper

    @overload
    def for_model(
        self, tool: Callable[P, Coroutine[Any, Any, Any]], /
    ) -> Callable[P, Coroutine[Any, Any, str]]: ...
    @overload
    def for_model(self, tool: Callable[P, Any], /) -> Callable[P, str]: ...

    def for_model(self, tool: Callable[..., Any], /) -> Callable[..., Any]:
        """A gated function that returns the text for the model, for a framework with no adapter.

        The text is the result, after a note on any edit that a person made. If the call did not
        succeed, the text says why, and nothing is raised.
        """
        if tool not in self._as_text:
            raise InvalidInput("for_model takes a function that this gate's `tool` returned.")
        return self._as_text[tool]

    def with_key(
        self, tool: Callable[P, R], key: str, /, *, wait: Duration | None = 0
    ) -> Callable[P, R]:
        """A gated function whose call has a key, so that its caller can leave and come back.

        If the call is still held after `wait`, it raises `Pending`. Calling again with the same key
        and arguments, in any process, continues that call. `tool` may be from `for_model`.
        """
        if tool not in self._direct:
            raise InvalidInput("with_key takes a function that this gate's `tool` returned.")
        keyed = self._direct[tool]._replace(key=check_name(key, "key"), wait=wait_seconds(wait))
        return keyed.wrapper()

    def schemas(self, style: Style, /) -> list[dict[str, Any]]:
        """The definitions of this gate's tools, to give to a model in a loop of your own.

        `style` is "openai" (Chat Completions), "openai-responses", "anthropic" or "mcp".
        """
        check_style(style)
        functions = self._runtime.functions
        return [
            definition_of(
                style, name, inspect.getdoc(functions[name]) or "", tool.binder.schema or {}
            )
            for name, tool in self._runtime.tools.items()
        ]

    @contextmanager
    def scope(
        self,
        *,
        tenant: str | None = None,
        user: str | None = None,
        chat: str | None = None,
        context: dict[str, Any] | None = None,
    ) -> Iterator[None]:
        """Set the tenant, the user, the chat and the context of the calls made inside.

        `context` is the application's facts, as up to 64 kB of JSON. Checks and rules can read it,
        and approvers see it.
        """
        token = self._runtime.scope.set(self._scope(user, chat, tenant, context))
        try:
            yield
        finally:
            self._runtime.scope.reset(token)

    def run(
        self,
        name: str,
        args: Given = None,
        *,
        key: str | None = None,
        chat: str | None = None,
        user: str | None = None,
        tenant: str | None = None,
        context: dict[str, Any] | None = None,
        wait: Duration | None = 0,
        match_retry: bool = False,
    ) -> Outcome:
        """Propose a call, and run it if it is allowed or approved within `wait`.

        `args` may be JSON text. The same `key` with the same arguments is the same call. Without a
        key every call is new, unless `match_retry` joins an identical held call whose outcome
        nobody has collected.
        """
        scope, limit = self._scope(user, chat, tenant, context), wait_seconds(wait)
        return run_sync(self._runtime.run(name, args, key, scope, limit, match_retry=match_retry))

    async def arun(
        self,
        name: str,
        args: Given = None,
        *,
        key: str | None = None,
        chat: str | None = None,
        user: str | None = None,
        tenant: str | None = None,
        context: dict[str, Any] | None = None,
        wait: Duration | None = 0,
        match_retry: bool = False,
    ) -> Outcome:
        """`run`, waiting on the event loop."""
        scope, limit = self._scope(user, chat, tenant, context), wait_seconds(wait)
        flow = self._runtime.run(name, args, key, scope, limit, match_retry=match_retry)
        return await run_async(flow)

    def submit(
        self,
        name: str,
        args: Given = None,
        *,
        key: str | None = None,
        chat: str | None = None,
        user: str | None = None,
        tenant: str | None = None,
        context: dict[str, Any] | None = None,
        wait: Duration | None = 0,
    ) -> Outcome:
        """Propose a call for `sayso worker` to run once it is allowed or approved.

        The call never runs in this process. `wait`, here or in `resume`, waits for the worker's
        outcome.
        """
        scope, limit = self._scope(user, chat, tenant, context), wait_seconds(wait)
        return run_sync(self._runtime.submit(name, args, key, scope, limit))

    async def asubmit(
        self,
        name: str,
        args: Given = None,
        *,
        key: str | None = None,
        chat: str | None = None,
        user: str | None = None,
        tenant: str | None = None,
        context: dict[str, Any] | None = None,
        wait: Duration | None = 0,
    ) -> Outcome:
        """`submit`, waiting on the event loop."""
        scope, limit = self._scope(user, chat, tenant, context), wait_seconds(wait)
        return await run_async(self._runtime.submit(name, args, key, scope, limit))

    def resume(self, call_id: str, *, wait: Duration | None = 0) -> Outcome:
        """Continue a call from any process that has its tool, and run it if it is approved."""
        return run_sync(self._runtime.resume(call_id, wait_seconds(wait)))

    async def aresume(self, call_id: str, *, wait: Duration | None = 0) -> Outcome:
        """`resume`, waiting on the event loop."""
        return await run_async(self._runtime.resume(call_id, wait_seconds(wait)))

    def pending(
        self, *, chat: str | None = None, user: str | None = None, tenant: str | None = None
    ) -> list[Request]:
        """The requests that wait for a person, the oldest first. In a scope, only the scope's."""
        return self._runtime.pending(self._scope(user, chat, tenant))

    def ready(
        self,
        chat: str,
        *,
        user: str | None = None,
        tenant: str | None = None,
        wait: Duration | None = 0,
    ) -> bool:
        """Whether a chat has no pending requests, so that it can continue. Waits up to `wait`."""
        return run_sync(self._ready(chat, user, tenant, wait))

    async def aready(
        self,
        chat: str,
        *,
        user: str | None = None,
        tenant: str | None = None,
        wait: Duration | None = 0,
    ) -> bool:
        """`ready`, waiting on the event loop."""
        return await run_async(self._ready(chat, user, tenant, wait))

    def _ready(
        self, chat: str, user: str | None, tenant: str | None, wait: Duration | None
    ) -> Flow[bool]:
        scope = self._scope(user, check_name(chat, "chat"), tenant)
        first = functools.partial(self._runtime.pending, scope, 1)
        return answered(self._runtime.ledger, first, wait_seconds(wait))

    def park(
        self,
        state: Any = None,
        *,
        chat: str | None = None,
        user: str | None = None,
        tenant: str | None = None,
        context: dict[str, Any] | None = None,
    ) -> None:
        """Keep a paused run until none of its chat's requests is pending. See `on_ready`.

        `state` is up to 4 MB of text or JSON data, or 3 MB of bytes. It is stored encrypted, and
        replaces a state that already waits in this chat. The rest default to the scope's.
        """
        run_sync(self._runtime.parked.park(state, self._scope(user, chat, tenant, context)))

    async def apark(
        self,
        state: Any = None,
        *,
        chat: str | None = None,
        user: str | None = None,
        tenant: str | None = None,
        context: dict[str, Any] | None = None,
    ) -> None:
        """`park`, without blocking the event loop."""
        await run_async(self._runtime.parked.park(state, self._scope(user, chat, tenant, context)))

    def on_ready(self, handler: Callable[[Parked], R], /) -> Callable[[Parked], R]:
        """Set the sync or async function that goes on with a parked run. Use it as a decorator.

        One worker calls it once, in the chat's scope, and it may park again. If it raises or is
        cut off, the run is stuck until a person retries or discards it.
        """
        self._runtime.parked.set_handler(handler)
        return handler

    def lifespan(
        self, app: object = None, /, *, concurrency: int = 8
    ) -> AbstractAsyncContextManager[None]:
        """Run a worker in this process, as in `FastAPI(lifespan=gate.lifespan)` or `async with`.

        It goes on with parked runs and runs submitted calls, `concurrency` at a time. At the end
        it waits for those that it has begun.
        """
        from .worker import working  # it imports asyncio, which is slow

        if type(concurrency) is not int or concurrency < 1:
            raise InvalidInput(f"concurrency must be 1 or more, not {concurrency!r}.")
        return working(self._runtime, concurrency)

    def approve(
        self,
        request_id: str,
        /,
        *,
        by: str | None = None,
        args: dict[str, Any] | None = None,
        payload: Any = UNSET,
        reason: str | None = None,
    ) -> Request:
        """Approve a request.

        `args` replaces the arguments that it names. `payload` answers a tool's question.
        """
        vote = Approve(by=by, reason=reason, arguments=args, payload=payload)
        return self._ledger.requests.decide(request_id, vote)

    def deny(
        self, request_id: str, /, *, by: str | None = None, reason: str | None = None
    ) -> Request:
        """Deny a request. The model is given the reason."""
        return self._ledger.requests.decide(request_id, Deny(by=by, reason=reason))

    def send_back(self, request_id: str, /, *, by: str | None = None, reason: str) -> Request:
        """Deny a request, and tell the model to revise the call as `reason` says and try again.

        It never counts toward blocking repeats. The next attempt's request has it as `sent_back`.
        """
        return self._ledger.requests.decide(request_id, SendBack(by=by, reason=reason))

    def cancel(self, call_id: str, *, reason: str | None = None) -> Outcome:
        """Cancel a call. If its tool is running, the outcome is unknown until the tool reports."""
        return Outcome(self._ledger.calls.cancel(call_id, reason))

    def settle(
        self, call_id: str, *, ran: bool, by: str | None = None, reason: str | None = None
    ) -> Outcome:
        """Record what a person found out about a call whose outcome is unknown."""
        return Outcome(self._ledger.calls.settle(call_id, ran, by, reason))

    def receipt(self, call_id: str) -> dict[str, Any]:
        """The signed record of what happened to a call, as JSON data."""
        return self._ledger.calls.receipt(call_id)

    def grant(
        self,
        request_id: str,
        /,
        *,
        by: str | None = None,
        expires: Duration = "1h",
        uses: int | None = 10,
        scope: Literal["chat", "agent", "any"] = "chat",
        vary: Iterable[str] = (),
        at_most: Amounts | None = None,
        total: Amounts | None = None,
        when: str | None = None,
        pending: bool = False,
    ) -> Grant:
        """Approve a request, and don't ask again about calls like it.

        `request_id` may also be a past call's id. Each argument must stay as it was, unless `vary`
        ("*" for all), `at_most`, `total` or the condition `when` names it. With `pending`, the
        grant also answers the requests that are waiting.
        """
        is_list = isinstance(vary, Iterable) and not isinstance(vary, str)
        given = {
            "expires": seconds(expires, "A grant's expires"),
            "uses": uses,
            "scope": scope,
            "vary": list(vary) if is_list else [vary],
            "atMost": at_most or {},
            "total": total or {},
            "when": when,
        }
        if not isinstance(pending, bool):
            raise InvalidInput(f"pending must be True or False, not {pending!r}.")
        try:
            terms = msgspec.convert(given, Terms)
        except msgspec.ValidationError as error:
            raise InvalidInput(f"The grant's terms are not valid: {error}.") from None
        return self._ledger.grants.create(request_id, terms, by, "all" if pending else ()).grant

    def grants(self, *, ended: bool = False, tenant: str | None = None) -> list[Grant]:
        """The live grants, the newest first. With `ended`, the others too."""
        return self._within(tenant).grants.list(ended=ended)

    def revoke(self, grant_id: str, /, *, by: str | None = None) -> Grant:
        """End a grant. Calls that it approved and that have not started are asked about again."""
        return self._ledger.grants.revoke(grant_id, by)

    def pause(
        self,
        *,
        agent: str | None = None,
        tool: str | None = None,
        tenant: str | None = None,
        by: str | None = None,
        reason: str | None = None,
    ) -> Pause:
        """Keep all calls from starting, or those of an agent or a tool. Each is a glob."""
        return self._within(tenant).pauses.begin(agent, tool, by, reason)

    def unpause(
        self,
        *,
        agent: str | None = None,
        tool: str | None = None,
        tenant: str | None = None,
        by: str | None = None,
        made_by: str | None = None,
    ) -> Pause:
        """Lift a pause that was made with this same agent and tool.

        If several people made such a pause, `made_by` says whose to lift. It defaults to `by`.
        """
        return self._within(tenant).pauses.lift(agent, tool, by, made_by)

    def pauses(self, *, tenant: str | None = None) -> list[Pause]:
        """The pauses in force."""
        return self._within(tenant).pauses.list()

    def reconsider(self, call_id: str, /, *, by: str | None = None) -> None:
        """Forget the denials of calls like this one, so that the agent can ask again."""
        self._ledger.calls.reconsider(call_id, by)

    def embed_token(
        self,
        name: str,
        /,
        *,
        origin: str,
        groups: Iterable[str] = (),
        tenant: str | None = None,
        expires: Duration = 900,
    ) -> str:
        """Make a token with which `<sayso-inbox>` decides as this person, in pages at `origin`.

        Call it only after you have signed them in. With a server, the gate needs an admin's token.
        """
        given = (groups,) if isinstance(groups, str) else groups
        names = tuple(check_name(each, "A group's name") for each in given)
        lifetime = seconds(expires, "expires")
        return self._within(tenant).tokens.embed(name, names, origin, lifetime).token

    aembed_token = async_twin(embed_token)
    apending = async_twin(pending)
    aapprove = async_twin(approve)
    adeny = async_twin(deny)
    asend_back = async_twin(send_back)
    acancel = async_twin(cancel)
    asettle = async_twin(settle)
    areceipt = async_twin(receipt)
    agrant = async_twin(grant)
    agrants = async_twin(grants)
    arevoke = async_twin(revoke)
    apause = async_twin(pause)
    aunpause = async_twin(unpause)
    apauses = async_twin(pauses)
    areconsider = async_twin(reconsider)

    def close(self) -> None:
        """Sign a checkpoint and close the ledger. This is optional: nothing is lost without it."""
        self._runtime.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _ledger(self) -> Ledger:
        return self._within(None)

    def _within(self, tenant: str | None) -> Ledger:
        """The ledger, confined to this tenant or else to the scope's."""
        return self._runtime.ledger.within(self._scope(None, None, tenant).tenant)

    def _scope(
        self,
        user: str | None,
        chat: str | None,
        tenant: str | None,
        context: dict[str, Any] | None = None,
    ) -> Scope:
        return self._runtime.scope.get().narrowed(user, chat, tenant, context)


def runtime_of(gate: Gate) -> GateRuntime:
    """The runtime behind a gate, for Sayso's own adapters. This is not part of the public API."""
    return gate._runtime  # noqa: SLF001
