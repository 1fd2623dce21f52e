"""The hook events and tools of each pinned agent, so that a new one is noticed when a pin moves.

For a new event, ask whether a tool can start through it. For a new tool, ask whether it reads,
edits or runs something that `known_tools.py` should name. Then add it to `inventory.toml`.
"""

import json
import re
import tomllib
from pathlib import Path

import pytest

from sayso._coding_agents.registry import AGENTS
from tests.coding_agents import real_hosts

INVENTORY = tomllib.loads(Path(__file__).with_name("inventory.toml").read_text())


def claude_code(programs, home, project):
    all_at_once = json.dumps({"env": {"ENABLE_TOOL_SEARCH": "false"}})
    heard = real_hosts.claude_code([], home, project, f"--settings={all_at_once}")
    # Its doctor lists the events that it knows when the settings name one that it doesn't.
    (home / ".claude/settings.json").write_text('{"hooks": {"Nonesuch": []}}')
    printed = real_hosts.claude_code_doctor(home, project)
    return re.search("Valid events: (.*)", printed)[1].split(", "), heard.tools


def codex(programs, home, project):
    heard = real_hosts.codex(programs / "codex", [], home, project)
    schema = real_hosts.codex_schema(programs / "codex", home, "v2/HooksListResponse.json")
    return capitalized(schema["definitions"]["HookEventName"]["enum"]), heard.tools


def copilot(programs, home, project):
    heard = real_hosts.copilot(programs / "copilot", [], home, project)
    [file] = programs.parent.glob(".cache/copilot/pkg/*/*/schemas/api.schema.json")
    return capitalized(
        json.loads(file.read_bytes())["definitions"]["HookType"]["enum"]
    ), heard.tools


def gemini(programs, home, project):
    (home / ".gemini").mkdir()
    (home / ".gemini/settings.json").write_text(json.dumps(real_hosts.GEMINI_SETTINGS))
    heard = real_hosts.gemini(programs / "gemini", [], home, project, "--yolo")
    code = programs.parent.glob("@google/gemini-cli/bundle/*.js")
    return found_in(code, rb'HookEventName\d*\["(\w+)"\]'), heard.tools[0]["functionDeclarations"]


def opencode(programs, home, project):
    heard = real_hosts.opencode(programs, [], home, project)
    return found_in([real_hosts.opencode_program(programs)], rb'trigger\("([\w.]+)"'), heard.tools


def capitalized(names):
    return [name[0].upper() + name[1:] for name in names]


def found_in(files, pattern):
    return {name.decode() for file in files for name in re.findall(pattern, file.read_bytes())}


def names_of(tools):
    """Codex puts some tools in a namespace, and hosted ones have only a type."""
    for tool in tools:
        name = tool.get("function", tool).get("name") or tool["type"]
        yield from [f"{name}.{inner}" for inner in names_of(tool.get("tools", ()))] or [name]


@pytest.mark.parametrize("survey", [claude_code, codex, copilot, gemini, opencode])
def test_an_agent_has_no_event_or_tool_that_nobody_has_looked_at(survey, programs, home, project):
    name = survey.__name__.replace("_", "-")
    events, tools = survey(programs, home, project)
    assert set(events) == {*AGENTS[name].events, *INVENTORY[name]["unhooked_events"]}
    # Which tools a model is offered also depends on the machine, so some may be missing.
    assert tools and set(names_of(tools)) <= set(INVENTORY[name]["tools"])
