"""A hook answers once, and lets through only what the policy allows or the host can't misuse."""

import json
import os
from contextlib import chdir, closing

import sayso
from sayso._coding_agents.base import HookPhase
from sayso._coding_agents.hook import Options, before_tool
from sayso._coding_agents.hook import after_tool as outcomes
from sayso._coding_agents.hook.events import Event, read_body
from sayso._coding_agents.registry import AGENTS
from tests.fuzz.mutation import lines_of, objects_in

_PATCH = "*** Begin Patch\n*** Update File: a.txt\n@@\n-one\n+two\n*** End Patch"
_EDIT = {"file_path": "a.txt", "old_string": "one", "new_string": "two", "replace_all": False}
_USES = [
    ("PreToolUse", "Bash", {"command": "make lint", "description": "Lint"}, {}),
    ("PreToolUse", "Bash", {"command": "make deploy"}, {"permission_mode": "plan"}),
    ("PermissionRequest", "Bash", {"command": "make lint"}, {"agent_id": "a", "agent_type": "b"}),
    ("PostToolUse", "Bash", {"command": "make lint"}, {"tool_response": {"isError": True}}),
    ("PostToolUseFailure", "Bash", {"command": "make lint"}, {"error": "no"}),
    ("PreToolUse", "Edit", _EDIT, {}),
    ("PreToolUse", "MultiEdit", {"file_path": "a.txt", "edits": [_EDIT]}, {}),
    ("PreToolUse", "Write", {"file_path": "a.txt", "content": "two"}, {}),
    ("PreToolUse", "apply_patch", {"command": _PATCH}, {}),
    ("PreToolUse", "mcp__db__drop", {"table": "t"}, {"mcp_server": {"name": "db"}}),
    ("BeforeTool", "run_shell_command", {"command": "make lint", "dir_path": "."}, {}),
    ("BeforeTool", "replace", _EDIT, {"mcp_context": {"server_name": "s", "tool_name": "t"}}),
    ("AfterTool", "run_shell_command", {}, {"tool_response": {"llmContent": "", "error": {}}}),
]


class Hooks:
    outcomes = frozenset({"refused", "allowed", "denied", "recorded"})
    seeds = tuple(
        lines_of(
            {"hook_event_name": event, "tool_name": tool, "tool_input": given, **more}
            | {"session_id": "s", "tool_use_id": "u", "cwd": "$PROJECT"}
        )
        for event, tool, given, more in _USES
    )

    def __init__(self, ledger, folder, stack):
        self._project = folder / "project"
        self._project.mkdir()
        (self._project / "a.txt").write_text("one\n")
        stack.enter_context(chdir(self._project))
        ledger.set_policy('[[rule]]\ncommand = "make lint"\neffect = "allow"')
        self._options = Options("codex", wait=0, url=ledger.url, policy=str(ledger.policy_file))
        self._session = stack.enter_context(closing(before_tool.open_runtime(self._options)))

    def check(self, data):
        data = data.replace(b"$PROJECT", os.fsencode(self._project))
        name = "gemini" if b'Tool"' in data else ("claude-code", "codex")[len(data) % 2]
        host, said = AGENTS[name], []
        try:
            event = Event(*read_body(host, data))
            if event.phase is HookPhase.AFTER:
                json.dumps(outcomes.record(self._session.ledger, event))
                return "recorded"
            before_tool.decide(
                self._session, event, self._options, lambda it: said.append(it) or True
            )
        except sayso.InvalidInput:
            assert not said
            return "refused"
        [answer] = json.loads(json.dumps(said))
        if any("deny" in each.values() for each in objects_in(answer)):
            return "denied"
        body = json.loads(data.decode("utf-8-sig"), parse_int=float)
        if body["tool_name"] not in host.harmless:
            words = body["tool_input"]["command"]
            text = words if isinstance(words, str) else " ".join(words)
            assert text.translate(dict.fromkeys(b"'\"\\; \t\n")).replace("makelint", "") == ""
        return "allowed"
