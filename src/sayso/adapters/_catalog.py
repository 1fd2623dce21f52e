"""Turning a framework's tools into Sayso's, with the options that were given in `tools=`."""

import dataclasses
import difflib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from sayso._core.errors import InvalidInput
from sayso._core.model.call import Call, Origin
from sayso._core.model.commands import ToolChecks
from sayso._core.schemas import Schema
from sayso._core.values import check_name, hash_text, truncate
from sayso._gate.flow import Flow
from sayso._gate.running.waiting import warn
from sayso._gate.runtime import GateRuntime
from sayso._gate.shared import SharedState
from sayso._gate.tools.functions import ToolOptions, check_option_names, declared, secret_of
from sayso._gate.tools.guards import Guard, ToolCall
from sayso._gate.tools.source import code_hash
from sayso._gate.tools.tool import Bound, Subject, Tool
from sayso._policy.file.source import rule_warnings
from sayso.mcp._gateway.catalog import claims_read_only, read_only_list
from sayso.mcp._gateway.read_only import HintedTool, ReadOnlyList

from ._arguments import Aliases, SchemaBinder, Validate, ValidatingBinder
from ._edits import Recheck, refusal_of_edit
from ._gate_tool import GateToolBinder, is_same_tool, with_gate_tool_options

Declarations = Mapping[str, ToolOptions]
Flag = bool | Callable[[ToolCall], Any] | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class FrameworkTool(HintedTool):
    """One of a framework's tools. The catalog caches it, and `for_call` completes it."""

    gate_tool: Tool | None = None  # set if its function is also a `gate.tool`
    aliases: Aliases
    recheck: Recheck | None = None  # shows an edit to the app's own callbacks

    def for_call(
        self,
        body: Callable[[dict[str, Any], Any], Any],
        *,
        flag: Flag = None,
        guards: Iterable[Guard] = (),
        validate: Validate | None = None,
        **changes: Any,
    ) -> "FrameworkTool":
        """A copy for one call, with the handler and the checks that need that call's context."""
        if added := tuple(guards):
            changes["guards"] = (*added, *self.guards)
        if validate:
            changes["binder"] = ValidatingBinder(self.binder, validate, self.aliases)
        if self.gate_tool:
            changes["binder"] = GateToolBinder(
                changes.get("binder", self.binder), self.gate_tool.binder
            )
        asks = [each for each in (self.ask, *self.flags, flag) if each is not None]
        changes |= {"ask": asks[0] if asks else None, "flags": tuple(asks[1:])}
        return dataclasses.replace(self, body=body, **changes)

    def review(
        self, subject: Subject, bound: Bound, runtime: SharedState | None, *, early: bool
    ) -> Flow[ToolChecks]:
        if self.recheck and isinstance(subject, Call) and subject.started_at is None:
            refusal = yield from refusal_of_edit(self.recheck, subject, bound)
            if refusal:
                return replace(self.blank_review(bound.arguments), rejection=refusal)
        return (yield from super().review(subject, bound, runtime, early=early))


class Catalog:
    """The tools that one adapter has seen, and the warnings that it has given about them."""

    def __init__(
        self, runtime: GateRuntime, declarations: Declarations | None, fixed: set[str]
    ) -> None:
        """`fixed` names the options that the framework decides, which `tools=` may not set."""
        self._runtime = runtime
        self._declarations = _checked(declarations or {}, fixed)
        self._tools: dict[tuple[str | None, str], tuple[object, FrameworkTool]] = {}
        self._lists: dict[str, ReadOnlyList] = {}
        self._warned: set[str] = set()

    def tool(
        self,
        name: str,
        schema: Schema | None,
        description: str | None = None,
        *,
        origin: Origin = "python",
        server: str | None = None,
        closed: bool = False,
        editable: bool = True,
        functions: Sequence[Any] = (),
        aliases: Aliases | None = None,
    ) -> FrameworkTool:
        """Describe a tool. `functions` are the user's code behind it, if that runs here."""
        aliases = aliases or {}
        gate_tool = self._runtime.tools.get(name) if functions else None
        source = (schema, description, origin, closed, editable, gate_tool, [*functions], aliases)
        if (known := self._tools.get((server, name))) and known[0] == source:
            return known[1]
        binder = SchemaBinder(schema, closed=closed, aliases=aliases)
        options = self._declarations.get(name, {})
        secret = {*secret_of(options), *binder.secret}
        spellings = [{own_name, *others} for own_name, others in aliases.items()]
        secret = secret.union(*(each for each in spellings if each & secret))
        names = binder.names and [*binder.names, *(n for each in spellings for n in each & secret)]
        fields = declared(name, options, names, tuple(sorted(secret)))
        code = None if fields["definition"].version else _code_of(functions)
        # A framework exits a tool when it or its nested agent asks, and starts it again later.
        fields["definition"] = replace(
            fields["definition"], code=code, resumable=True, editable=editable
        )
        if gate_tool and is_same_tool(
            gate_tool, binder.schema, self._runtime.functions.get(name), functions
        ):
            fields = with_gate_tool_options(gate_tool, fields)
        elif gate_tool:
            self.warn_once(
                f"{name} is also the name of a gate.tool, but is another function or takes other "
                "arguments. They count as two tools, so if one calls the other, both may ask."
            )
        tool = FrameworkTool(
            name=check_name(name, "A tool's name"),
            binder=binder,
            is_async=True,
            description=truncate(description or "", 1000) or None,
            server=server,
            origin=origin,
            aliases=aliases,
            **fields,
        )
        self._tools[server, name] = (source, tool)
        if not known:
            self._check_name(name, server)
        return tool

    def read_only(
        self, name: str, server: str | None, entries: dict[str, Any]
    ) -> ReadOnlyList | None:
        """The server's read-only list, if this tool is on it. `entries` are the server's tools."""
        if not claims_read_only(entries.get(name)):
            return None
        listed = read_only_list(entries, server)
        return self._lists.setdefault(listed.hash, listed)

    def is_resumable(self, name: str) -> bool:
        return self._declarations.get(name, {}).get("resumable", False)

    def cannot_gate(self, names: Iterable[str], why: str = "the model provider runs it") -> None:
        for name in names:
            self.warn_once(f"Sayso can't gate {name}: {why}, with no approval step.")

    def check_declarations(self, names: list[str]) -> None:
        """Warn of a misspelt name in `tools=`, whose guards and secrets would have no effect."""
        for stray in self._declarations.keys() - names:
            if near := difflib.get_close_matches(
                stray, set(names) - self._declarations.keys(), 1, 0.8
            ):
                self.warn_once(f"tools= names {stray!r}, but the agent's tool is {near[0]!r}.")

    def _check_name(self, name: str, server: str | None) -> None:
        self.check_declarations([name, *(known for _, known in self._tools)])
        for warning in rule_warnings(
            self._runtime.ledger.policy_source, server, [name], complete=False
        ):
            self.warn_once(warning)

    def warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            warn(text)


def _checked(declarations: Declarations, fixed: set[str]) -> dict[str, ToolOptions]:
    if not isinstance(declarations, Mapping) or not all(
        isinstance(options, Mapping) for options in declarations.values()
    ):
        raise InvalidInput(
            'tools must map names to options, as in tools={"search": {"ask": False}}.'
        )
    checked: dict[str, ToolOptions] = {}
    for name, options in declarations.items():
        check_option_names(options)
        for option in options.keys() & fixed:
            raise InvalidInput(f"{name}: the framework decides {option!r}. Remove that option.")
        secret = secret_of(options)
        guards = declared(name, options, None, secret)["guards"]
        checked[name] = {**options, "secret": secret, "guards": guards}
    return checked


def _code_of(functions: Sequence[Any]) -> str | None:
    hashes = list(filter(None, map(code_hash, functions)))
    return hash_text(" ".join(hashes))[:16] if hashes else None
