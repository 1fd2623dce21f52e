"""Parking a paused run, and calling the application's handler with it when its chat can go on."""

import base64
import contextlib
import functools
import inspect
import json
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from sayso._contract.parking import Holder, SavedRun, TakenRun
from sayso._core.errors import InvalidInput, LedgerError, NotFound, describe
from sayso._core.values import deep_copy, truncate

from .flow import Flow, Invoke, Query, RunInToolMode, Signal, Sleep
from .running.waiting import RETRY, leaving_time, time_left
from .shared import Scope, SharedState
from .tools.source import is_redefinition


@dataclass(frozen=True, slots=True, kw_only=True)
class Parked:
    """A parked run, as the `on_ready` handler gets it. `state` is what was given to `park`."""

    chat: str
    user: str | None
    tenant: str | None
    context: dict[str, Any] = field(repr=False)
    state: Any = field(repr=False)


Handler = Callable[[Parked], Any]


class ParkedRuns:
    """One gate's side of parking."""

    def __init__(self, runtime: SharedState) -> None:
        self._runtime = runtime
        self.handler: Handler | None = None
        self._at_work: set[Holder] = set()
        # The run whose handler is at work here, so that `park` can take that run's place.
        self._taken: ContextVar[tuple[Holder, SavedRun] | None] = ContextVar(
            "sayso_parked", default=None
        )

    def set_handler(self, handler: Handler) -> None:
        if not callable(handler):
            raise InvalidInput(f"on_ready takes a function of the parked run, not {handler!r}.")
        if not is_redefinition(self.handler or handler, handler):
            raise InvalidInput(
                "This gate already has an on_ready handler. To tell kinds of runs apart, put the "
                "kind in the state or the context."
            )
        self.handler = handler

    def park(self, state: Any, scope: Scope) -> Flow[None]:
        if scope.chat is None:
            raise InvalidInput(
                "park needs a chat. Pass chat=, or call it inside gate.scope(chat=)."
            )
        chat = {"chat_id": scope.chat, "user": scope.user, "tenant": scope.tenant}
        saved = SavedRun(**chat, context=scope.context or {}, **_encoded(state))  # type: ignore[arg-type]
        holder, earlier = self._taken.get() or (None, None)
        is_same_chat = all(getattr(earlier, name, None) == value for name, value in chat.items())
        if not (is_same_chat and holder in self._at_work):  # a task may outlive its handler
            holder = None
        parking = self._runtime.ledger.parking
        yield Query(lambda: parking.park(self._runtime.agent, saved, holder), essential=True)

    def go_on(self, taken: TakenRun, run_id: str) -> Flow[BaseException | None]:
        """Call the handler under a lease, and report how it ended. Returns what it raised."""
        runtime, holder = self._runtime, Holder(id=taken.id, run_id=run_id)
        name = f"{taken.id} {run_id}"
        runtime.leases.keep_with(name, functools.partial(runtime.ledger.parking.renew, holder))
        handler, error = self.handler, None
        is_async = any(map(inspect.iscoroutinefunction, (handler, type(handler).__call__)))
        self._at_work.add(holder)
        try:
            try:
                yield RunInToolMode(self._call_handler(holder, taken.saved), is_async)
            except Exception as raised:
                error = raised
            # After a cancellation or an exit there is no report, so the lease runs out.
            yield from self._report(holder, error)
        finally:
            self._at_work.discard(holder)
            runtime.leases.drop(name)
        return error

    def _call_handler(self, holder: Holder, saved: SavedRun) -> Flow[None]:
        """Each handler has a task or a thread of its own, so what this sets need not be reset."""
        assert self.handler
        self._taken.set((holder, saved))
        scope = Scope(saved.user, saved.chat_id, tenant=saved.tenant, context=saved.context)
        self._runtime.scope.set(scope)
        parked = Parked(
            chat=saved.chat_id,
            user=saved.user,
            tenant=saved.tenant,
            context=deep_copy(saved.context),
            state=_decoded(saved),
        )
        yield Invoke(functools.partial(self.handler, parked))

    def _report(self, holder: Holder, error: BaseException | None) -> Flow[None]:
        """Tell the ledger, trying for as long as a lease lasts. Untold, the run becomes stuck."""
        reason = error and truncate(f"its handler raised {describe(error)}", 500)
        finish = functools.partial(self._runtime.ledger.parking.finish, holder, reason or None)
        leave_at = leaving_time(self._runtime.leases.lease)
        while True:
            try:
                with contextlib.suppress(NotFound):  # an earlier try arrived, or it was discarded
                    yield Query(finish, essential=True)
            except LedgerError:
                if time_left(leave_at) == 0:
                    raise
                yield Sleep(Signal(), RETRY)
            else:
                return


def _encoded(state: Any) -> dict[str, str]:
    if isinstance(state, str):
        return {"format": "text", "state": state}
    if isinstance(state, bytes | bytearray):
        return {"format": "bytes", "state": base64.b64encode(state).decode()}
    try:
        return {"format": "json", "state": json.dumps(state, ensure_ascii=False, allow_nan=False)}
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"A parked state is text, bytes or JSON data: {error}.") from None


def _decoded(saved: SavedRun) -> Any:
    if saved.format == "json":
        return json.loads(saved.state)
    return base64.b64decode(saved.state) if saved.format == "bytes" else saved.state
