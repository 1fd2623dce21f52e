"""OpenTelemetry spans that put a call's wait and its run in the trace of the agent that made it.

Only the API is used, and only once the program has imported it, so without it this costs one
dictionary lookup. Spans carry ids, names and states: never arguments, results or error messages.
"""

import functools
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime
from typing import TYPE_CHECKING

from sayso._core.model.call import Call, RequestState

if TYPE_CHECKING:
    from opentelemetry.context import Context
    from opentelemetry.trace import Tracer, TracerProvider

_API = "opentelemetry.trace"
_UNTRACED = nullcontext()
_MOST_REMEMBERED = 1000
_reported: dict[str, None] = {}  # request ids, as a call may be resumed many times


def traceparent() -> str | None:
    """The caller's current span, in the W3C form that the ledger keeps."""
    if (current := getattr(sys.modules.get(_API), "get_current_span", None)) is None:
        return None
    span = current().get_span_context()
    if not span.is_valid:
        return None
    return f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}"


def waited(call: Call) -> None:
    """Report the span of a finished wait.

    It is made afterwards, as a wait can outlive a process.
    """
    request = call.request
    if not _is_on() or request is None or request.state is RequestState.PENDING:
        return
    if request.id in _reported:
        return
    if len(_reported) >= _MOST_REMEMBERED:
        _reported.clear()
    _reported[request.id] = None
    is_decided = request.state in (RequestState.APPROVED, RequestState.DENIED)
    over = request.decisions[-1].decided_at if is_decided and request.decisions else call.ended_at
    attributes = _attributes(call) | {
        "sayso.request.id": request.id,
        "sayso.request.state": request.state.value,
    }
    _tracer().start_span(
        f"sayso.wait {call.name}",
        _parent(call),
        attributes=attributes,
        start_time=_nanoseconds(request.created_at),
    ).end(_nanoseconds(min(over, request.expires_at)) if over else None)


def running(call: Call) -> AbstractContextManager[None]:
    """The span of a run, which is the parent of the tool's own spans."""
    return _running(call) if _is_on() else _UNTRACED


@contextmanager
def _running(call: Call) -> Iterator[None]:
    from opentelemetry import context, trace

    waited(call)
    parent, here = _parent(call), trace.get_current_span().get_span_context()
    is_elsewhere = here.trace_id != trace.get_current_span(parent).get_span_context().trace_id
    span = _tracer().start_span(
        f"sayso.run {call.name}",
        parent,
        attributes=_attributes(call),
        links=[trace.Link(here)] if here.is_valid and is_elsewhere else None,
    )
    token = context.attach(trace.set_span_in_context(span))
    is_abandoned = False
    try:
        yield
    except GeneratorExit:
        is_abandoned = True  # it is being garbage-collected in another context
        raise
    except Exception as error:
        span.set_attribute("error.type", type(error).__qualname__)
        span.set_status(trace.StatusCode.ERROR)
        raise
    finally:
        span.end()
        if not is_abandoned:
            context.detach(token)


def _is_on() -> bool:
    """Whether the program has set up a tracer provider.

    This uses `getattr`, because another thread may be halfway through importing the module.
    """
    provider = getattr(sys.modules.get(_API), "get_tracer_provider", None)
    return provider is not None and not isinstance(
        provider(), sys.modules[_API].ProxyTracerProvider
    )


def _tracer() -> "Tracer":
    return _tracer_of(sys.modules[_API].get_tracer_provider())


@functools.lru_cache(maxsize=1)
def _tracer_of(provider: "TracerProvider") -> "Tracer":
    return provider.get_tracer("sayso")


def _parent(call: Call) -> "Context | None":
    from opentelemetry.context import get_current
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    if call.trace is None:
        return None
    return TraceContextTextMapPropagator().extract({"traceparent": call.trace}, get_current())


def _attributes(call: Call) -> dict[str, str]:
    attributes = {
        "gen_ai.tool.name": call.name,
        "gen_ai.agent.name": call.agent,
        "gen_ai.tool.call.id": call.key,
        "gen_ai.conversation.id": call.chat_id,
        "sayso.call.id": call.id,
    }
    return {name: value for name, value in attributes.items() if value is not None}


def _nanoseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1e6) * 1000
