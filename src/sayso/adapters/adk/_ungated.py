"""Finding the parts of an ADK app that Sayso can't gate."""

from collections.abc import Iterator
from typing import Any

from google.adk.tools.agent_tool import AgentTool

from sayso.adapters._catalog import Catalog

# Maps each built-in tool's class to its name in a model's request. The classes are named, because
# importing them all is slow.
_BUILT_IN = {
    "GoogleSearchTool": "google_search",
    "UrlContextTool": "url_context",
    "VertexAiSearchTool": "retrieval",
    "EnterpriseWebSearchTool": "enterprise_web_search",
    "GoogleMapsGroundingTool": "google_maps",
}


def warn_of_ungated(catalog: Catalog, root: Any) -> None:
    for name, why in _ungated(root):
        catalog.cannot_gate([name], why)


def gates_all_of(tool: Any) -> bool:
    """Whether a tool only hands work to agents of this process, whose own tools are gated."""
    if not isinstance(tool, AgentTool) or not tool.include_plugins:
        return False
    return not any(map(_is_remote, _agents(tool.agent, set())))


def _ungated(root: Any) -> Iterator[tuple[str, str]]:
    for agent in _agents(root, set()):
        if _is_remote(agent):
            yield f"the tools of {agent.name}", "it is a remote agent"
        if executor := getattr(agent, "code_executor", None):
            yield type(executor).__name__, "it runs the model's code as no tool"
        for tool in getattr(agent, "tools", ()):
            if isinstance(tool, AgentTool) and not tool.include_plugins:
                yield f"the tools of {tool.name}", "it has include_plugins=False"
            for kind in _kinds(tool) & _BUILT_IN.keys():
                if not getattr(tool, "bypass_multi_tools_limit", False):  # ADK may make it a tool
                    yield _BUILT_IN[kind], "the model provider runs it"


def _agents(agent: Any, seen: set[int]) -> Iterator[Any]:
    if id(agent) in seen:
        return
    seen.add(id(agent))
    yield agent
    tools = getattr(agent, "tools", ())
    wrapped = [tool.agent for tool in tools if isinstance(tool, AgentTool) and tool.include_plugins]
    nodes = getattr(getattr(agent, "graph", None), "nodes", ())
    for nested in (*getattr(agent, "sub_agents", ()), *wrapped, *nodes):
        yield from _agents(nested, seen)


def _is_remote(agent: Any) -> bool:
    return "RemoteA2aAgent" in _kinds(agent)


def _kinds(value: object) -> set[str]:
    return {kind.__name__ for kind in type(value).__mro__}
