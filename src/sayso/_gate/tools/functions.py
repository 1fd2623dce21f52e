"""Making a tool of a Python function. Mistakes in its options are caught here, at definition."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypedDict

from sayso._core.durations import Duration, seconds
from sayso._core.errors import InvalidInput, suggest
from sayso._core.model.call import Definition
from sayso._core.model.decision import Ask
from sayso._core.values import check_name, check_text, truncate
from sayso._core.wording.summary import check_template
from sayso._gate.context import AsyncContext, Context
from sayso._policy.approvers import deciders_in
from sayso._policy.conditions import Condition

from .guards import Check, Guard, ToolCall
from .source import code_hash
from .tool import AskOption, Tool

ByName = Callable[[tuple[Any, ...], dict[str, Any]], tuple[dict[str, Any], dict[str, Any]]]


class ToolOptions(TypedDict, total=False):
    """The options of `Gate.tool`."""

    name: str | None
    ask: bool | str | Ask | Callable[[ToolCall], Any] | None
    guards: Iterable[Guard | Check]
    summary: str | None
    preview: Callable[[ToolCall], Any] | None
    expires: Duration | None
    secret: str | Iterable[str]
    version: str | int | None
    idempotent: bool
    resumable: bool


def function_tool(
    function: Callable[..., Any], options: ToolOptions
) -> tuple[Tool, inspect.Signature, ByName]:
    """Build a `Tool` from a function.

    Also returns the signature that callers see, and a function that turns their positional and
    keyword arguments into two dicts: the call's arguments, and the values for `Inject()`.
    """
    from .signature import SignatureBinder

    check_option_names(options)
    _check_function(function)
    name = check_name(options.get("name") or getattr(function, "__name__", None), "A tool's name")
    is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
        type(function).__call__
    )
    binder = SignatureBinder(function, name, secret_of(options))

    wanted = AsyncContext if is_async else Context
    if binder.context_type not in (None, wanted):
        kind = "async" if is_async else "not async"
        raise InvalidInput(f"{name} is {kind}, so its context must be a sayso.{wanted.__name__}.")

    tool = Tool(
        name=name,
        binder=binder,
        body=binder.call,
        is_async=is_async,
        takes_context=binder.context_type is not None,
        injectors=tuple(binder.injectors),
        unfilled=tuple(p.name for p in binder.passed if p.default is p.empty),
        description=truncate(inspect.getdoc(function) or "", 1000) or None,
        **declared(name, options, binder.names, binder.secret, function),
    )
    return tool, binder.signature, binder.by_name


def check_option_names(options: ToolOptions) -> None:
    for option in options.keys() - ToolOptions.__annotations__.keys():
        raise InvalidInput(
            f"A tool has no option {option!r}. {suggest(option, ToolOptions.__annotations__)}"
        )


def secret_of(options: ToolOptions) -> tuple[str, ...]:
    secret = options.get("secret") or ()
    return (secret,) if isinstance(secret, str) else tuple(secret)


def declared(
    name: str,
    options: ToolOptions,
    names: list[str] | None,
    secret: tuple[str, ...],
    function: Callable[..., Any] | None = None,
) -> dict[str, Any]:
    """Check a tool's options, and return the fields of `Tool` that they set.

    `names` are the tool's arguments, if known. `function` is the user's own code. Unless the
    options give a version, a claim compares a hash of that code.
    """
    for argument in secret:
        if names is not None and argument not in names:
            hint = suggest(argument, names)
            raise InvalidInput(f"secret: {name} has no argument {argument!r}. {hint}")
    if (preview := options.get("preview")) is not None and not callable(preview):
        raise InvalidInput("preview must be a function of the call.")
    guards = options.get("guards") or ()
    if not isinstance(guards, Iterable):
        raise InvalidInput("guards must be a list, as in guards=[check].")
    return {
        "definition": _definition(options, names, secret, function),
        "ask": check_ask(options.get("ask")),
        "guards": tuple(each if isinstance(each, Guard) else Guard(each) for each in guards),
        "preview": preview,
    }


def _check_function(function: Callable[..., Any]) -> None:
    if not callable(function):
        raise InvalidInput(f"A tool must be a function. To name one, write name={function!r}.")
    inner = inspect.unwrap(function)
    if inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
        raise InvalidInput("A generator can't be a tool: it would run after its call had ended.")
    if next(iter(inspect.signature(function).parameters), None) in ("self", "cls"):
        raise InvalidInput("Gate a method once it has its object, as in gate.tool(bank.transfer).")


def _definition(
    options: ToolOptions,
    names: list[str] | None,
    secret: tuple[str, ...],
    function: Callable[..., Any] | None,
) -> Definition:
    if summary := check_text(options.get("summary"), "summary"):
        check_template(summary, names)
    expires, version = options.get("expires"), options.get("version")
    for flag in ("idempotent", "resumable"):
        if not isinstance(options.get(flag, False), bool):
            raise InvalidInput(f"{flag} must be True or False.")
    return Definition(
        version=None if version is None else check_name(str(version), "version"),
        code=code_hash(function) if function and version is None else None,
        summary=summary,
        secret=secret,
        expires=None if expires is None else seconds(expires, "expires"),
        idempotent=options.get("idempotent", False),
        resumable=options.get("resumable", False),
    )


def check_ask(ask: object) -> AskOption:
    if isinstance(ask, str):
        try:
            return Condition(ask)
        except InvalidInput as error:
            raise InvalidInput(f"ask: {error}") from None
    if isinstance(ask, Ask):
        deciders_in(ask)
        return lambda _: ask
    if ask is None or isinstance(ask, bool) or callable(ask):
        return ask
    raise InvalidInput(
        f"ask must be True, False, a CEL condition, an Ask or a function, not {ask!r}."
    )
