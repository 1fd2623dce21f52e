"""The tools that the model may call in one turn: the gate's, a page's and a provider's."""

from collections.abc import Iterable, Iterator
from typing import Any

from sayso._core.errors import InvalidInput, NotFound, suggest
from sayso._core.model.call import Call, Definition
from sayso._core.schemas import is_usable
from sayso._core.values import Arguments, check_text, digest, normalize, same, truncate
from sayso._core.wording.summary import check_template
from sayso._gate.runtime import GateRuntime
from sayso._gate.tools.tool import Bound, JSONBinder, Tool
from sayso.protocols._validation import Json, identifier, member, objects

from .chat import FRONT_END, as_javascript, hosted_name

_MOST_PAGE_TOOLS = 128
_LARGEST_DEFINITION = 64 * 1024


class Toolbox:
    def __init__(
        self, runtime: GateRuntime, names: Iterable[str] | None = None, declared: Any = None
    ) -> None:
        self._tools = (
            dict(runtime.tools) if names is None else {n: runtime.find_tool(n) for n in names}
        )
        self._gate_tools = list(runtime.tools.values())
        listed = list(objects([] if declared is None else declared, "tools"))
        if len(listed) > _MOST_PAGE_TOOLS:
            raise InvalidInput(f"tools has over {_MOST_PAGE_TOOLS} entries. Send fewer.")
        for definition, where in listed:
            tool = browser_tool(definition, where)
            if tool.name in runtime.tools or tool.name in self._tools or hosted_name(tool.name)[1]:
                raise InvalidInput(f"{where}: the name {tool.name!r} is taken. Rename the tool.")
            self._tools[tool.name] = tool

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())

    def find(self, name: str) -> Tool:
        if name not in self._tools:
            raise NotFound(f"there is no tool {truncate(name, 80)!r}. {suggest(name, self._tools)}")
        return self._tools[name]

    def secret_names(self, name: str) -> set[str]:
        """A tool's secret arguments. For an unknown name, perhaps a typo, those of every tool."""
        tools = [self._tools[name]] if name in self._tools else self._gate_tools
        return {secret for tool in tools for secret in tool.definition.secret}

    def for_model(self) -> list[Json]:
        return [
            {
                "name": tool.name,
                "description": tool.description or "",
                "inputSchema": tool.binder.schema or {"type": "object", "properties": {}},
            }
            for tool in self._tools.values()
        ]


def browser_tool(definition: Json, where: str) -> Tool:
    """Read an AG-UI tool definition. One from `defineTool` has more options in `metadata.sayso`."""
    definition = normalize(definition, where, _LARGEST_DEFINITION)
    schema = member(definition, "parameters", dict, where, optional=True)
    if schema is not None and not is_usable(schema):
        raise InvalidInput(f"{where}.parameters is not a usable JSON Schema.")
    metadata = member(definition, "metadata", dict, where, optional=True) or {}
    own = member(metadata, "sayso", dict, f"{where}.metadata", optional=True)
    traits, inside = own or {}, f"{where}.metadata.sayso"
    if summary := check_text(traits.get("summary"), f"{inside}.summary"):
        check_template(summary, None)
    asks = member(traits, "destructiveHint", bool, inside, optional=True)
    resumable = member(traits, "resumable", bool, inside, optional=True)
    description = check_text(definition.get("description"), f"{where}.description")
    version = digest([description, summary, traits.get("version")])[:12]
    return Tool(
        name=identifier(definition, "name", where),
        origin="browser",
        server=FRONT_END if own is None else None,
        binder=_BrowserBinder(schema),
        description=description,
        definition=Definition(version=version, summary=summary, resumable=bool(resumable)),
        # A plain AG-UI tool has no way to say that it is harmless, so the policy must.
        ask=None if own is None else bool(asks),
    )


def provider_tool(name: str, server: str | None) -> Tool:
    return Tool(
        name=name,
        server=server,
        origin="provider",
        binder=JSONBinder(None),
        definition=Definition(editable=False),
    )


def runs_on_server(call: Call) -> bool:
    return call.origin in ("python", "mcp")


def runs_at_provider(call: Call) -> bool:
    return call.origin == "provider"


def runs_in_page(call: Call) -> bool:
    return call.origin == "browser" and call.server is None


def runs_in_front_end(call: Call) -> bool:
    return call.origin == "browser" and call.server == FRONT_END


class _BrowserBinder(JSONBinder):
    def bind(self, sent: Arguments) -> Bound:
        if not same(as_javascript(sent), sent):
            raise InvalidInput(
                "invalid arguments: a browser would round an integer this large. Send a string."
            )
        return super().bind(sent)
