"""Guards, which are the developer's own checks of a call, and the view of a call that they get."""

import functools
import inspect
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from sayso._core.errors import InvalidInput
from sayso._core.model.call import GuardVersion
from sayso._core.values import check_name, hash_text

from .source import describe_code


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolCall:
    """A call, as guards, `ask`, `preview` and injectors see it. `args` is a validated copy."""

    name: str
    args: dict[str, Any]
    agent: str
    tenant: str | None = None
    user: str | None
    chat: str | None
    key: str | None
    server: str | None
    context: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"ToolCall({self.name!r}, args={list(self.args)})"  # values may be secret


Check = Callable[[ToolCall], bool | str | Awaitable[bool | str | None] | None]


class Guard:
    """A check that runs before anyone is asked, and again just before the tool runs.

    `check` passes with `None` or `True`. It rejects with a message, with `False`, or by raising. A
    change of `version` voids approvals that are not yet used; by default the version is a hash of
    the source. With `before_asking=False`, the check runs only just before the tool.
    """

    def __init__(
        self,
        check: Check,
        version: str | int | None = None,
        before_asking: bool = True,
        *,
        name: str | None = None,
    ) -> None:
        if not callable(check):
            raise InvalidInput(f"A guard must be a function of the call, not {check!r}.")
        code = _code_behind(check)
        self.check = check
        self.name = check_name(name or code.__name__, "A guard's name")
        self.version = (
            _source_hash(code) if version is None else check_name(str(version), "version")
        )
        self.before_asking = before_asking

    def __repr__(self) -> str:
        return f"Guard({self.name}, version={self.version!r})"


def versions_of(guards: Iterable[Guard]) -> tuple[GuardVersion, ...]:
    """Each guard's name and version. Repeated names get numbers, so two lambdas stay distinct."""
    seen: Counter[str] = Counter()
    versions = []
    for guard in guards:
        seen[guard.name] += 1
        suffix = f" {seen[guard.name]}" if seen[guard.name] > 1 else ""
        versions.append(GuardVersion(name=guard.name + suffix, version=guard.version))
    return tuple(versions)


def _code_behind(check: Any) -> Any:
    while isinstance(check, functools.partial):
        check = check.func
    return check if inspect.isroutine(check) else type(check)


def _source_hash(code: Any) -> str:
    try:
        source = inspect.cleandoc("\n" + inspect.getsource(code))
    except (OSError, TypeError):  # it was typed at a prompt or is built in, so it has no source
        function = code.__call__ if isinstance(code, type) else code
        source = describe_code(getattr(function, "__code__", code.__qualname__))
    return hash_text(source)[:12]
