"""`Inject`: parameters that the application fills in, which the model and the ledger never see."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from sayso._core.errors import InvalidInput, describe
from sayso._gate.flow import Flow, Invoke, RunInToolMode

from .guards import ToolCall


class Inject:
    """Marks a tool's parameter as the application's: `db: Annotated[Db, sayso.Inject(open_db)]`.

    `function` gets the `ToolCall` just before the tool starts, in the process that runs it. It may
    be sync or async. If it is a generator or returns a context manager, that is entered, and left
    when the tool ends. With no function, whoever calls the tool directly passes the value.
    """

    def __init__(self, function: Callable[[ToolCall], Any] | None = None) -> None:
        if function is not None and not callable(function):
            raise InvalidInput(f"Inject takes a function of the call, not {function!r}.")
        self.function = function


class InjectorFailed(Exception):
    """An injector raised, so the tool was never entered."""


Injector = tuple[str, Callable[[ToolCall], Any]]  # a parameter's name, and what fills it


def with_injected(
    injectors: Sequence[Injector], call: ToolCall, body: Callable[..., Flow[Any]], is_async: bool
) -> Flow[Any]:
    """Run `body` with each injector's value as a keyword argument, and then close the values."""
    if not injectors:
        return (yield RunInToolMode(body(), is_async))
    (name, function), *others = injectors

    def rest(value: Any) -> Flow[Any]:
        return with_injected(others, call, functools.partial(body, **{name: value}), is_async)

    made = yield from _opening(name, lambda: [function(call)])  # in a list, so it is not awaited
    source = _as_manager(made[0])
    # An async value is opened and closed on one event loop, even if the tool is not async.
    is_only_async = hasattr(source, "__aenter__") and not hasattr(source, "__enter__")
    on_loop = is_async or is_only_async or inspect.isawaitable(source)
    return (yield RunInToolMode(_using(name, source, rest, on_loop=on_loop), on_loop))


def _using(name: str, source: Any, use: Callable[[Any], Flow[Any]], *, on_loop: bool) -> Flow[Any]:
    if inspect.isawaitable(source) and not hasattr(source, "__aenter__"):
        awaitable = source
        source = yield from _opening(name, lambda: awaitable)
    if on_loop and hasattr(source, "__aenter__"):
        value, leave = (yield from _opening(name, source.__aenter__)), source.__aexit__
    elif hasattr(source, "__enter__"):
        [value], leave = (yield from _opening(name, lambda: [source.__enter__()])), source.__exit__
    else:
        return (yield from use(source))
    try:
        result = yield from use(value)
    except GeneratorExit:
        raise
    except BaseException as error:
        # Raise even if the manager suppresses the error, because the tool did fail.
        yield Invoke(functools.partial(leave, type(error), error, error.__traceback__))
        raise
    yield Invoke(functools.partial(leave, None, None, None))
    return result


def _opening(name: str, step: Callable[[], Any]) -> Flow[Any]:
    try:
        return (yield Invoke(step))
    except Exception as error:
        problem = f"the tool did not start, since its {name} could not be made: {describe(error)}"
        raise InjectorFailed(problem) from error


def _as_manager(made: Any) -> Any:
    """A generator as a context manager. Anything else is returned as it is."""
    if inspect.isgenerator(made):
        return contextlib.contextmanager(lambda: made)()
    if inspect.isasyncgen(made):
        return contextlib.asynccontextmanager(lambda: made)()
    return made
