"""Other programs' files: a wrapped server comes back as it was, and imported rules are valid."""

import tomllib
from contextlib import chdir

import sayso
from sayso._coding_agents.install import mcp_clients, mcp_entries, own_rules
from sayso._coding_agents.install.files import change_of, read_document
from sayso._coding_agents.install.launch import Launch
from sayso._coding_agents.registry import AGENTS
from sayso._policy.file.parsing import parse_policy
from tests.fuzz.mutation import lines_of

_URL = "http://127.0.0.1:9/mcp"


class McpEntries:
    outcomes = frozenset({"refused", "left", "wrapped"})
    seeds = (
        lines_of({"mcpServers": {"a": {"type": "sse", "url": _URL, "headers": {"A": "${B}"}}}}),
        lines_of({"servers": {"a": {"httpUrl": _URL, "oauth": {"scopes": ["x"]}, "timeout": 1}}}),
        lines_of({"servers": {"a": {"url": _URL, "headersHelper": "./h", "env": {"A": "b"}}}}),
        b'[mcp_servers.a]\nurl = "%s"  # b\nbearer_token_env_var = "T"\n' % _URL.encode(),
        b'[mcp_servers]\na.command = "x"\nb = {command = "y", args = ["-z"]}\n[c]\nd = 1\n',
    )

    def __init__(self, ledger, folder, stack):
        self._folder = folder
        unset = dict.fromkeys(("policy", "token_file", "agent", "wait", "keep"))
        self._launch = Launch(url=ledger.url, starter=False, **unset)

    def check(self, data):
        path = self._folder / ("servers.json" if data.lstrip()[:1] == b"{" else "servers.toml")
        path.write_bytes(data)
        try:
            before = self._servers(path)
            self._edit(path, lambda *at: mcp_entries.wrap(*at, self._launch, None))
        except sayso.InvalidInput:
            return "refused"
        wrapped = self._servers(path)
        for name, entry in before.items():
            is_left = mcp_entries.obstacle(entry)
            assert (
                repr(wrapped[name]) == repr(entry)
                if is_left
                else mcp_entries.is_wrapped(wrapped[name])
            )
        try:
            self._edit(path, mcp_entries.unwrap)
        except sayso.InvalidInput:
            assert b"\\ud" in data.lower()  # half a character can't be written back
            return "refused"
        for name, entry in self._servers(path).items():
            assert repr(mcp_entries.remote_of(entry)) == repr(mcp_entries.remote_of(before[name]))
        return "wrapped" if any(map(mcp_entries.is_wrapped, wrapped.values())) else "left"

    def _servers(self, path):
        document = read_document(path)
        return {where: document.get(where) for where in mcp_clients.servers(document)}

    def _edit(self, path, edit):
        def each(document):
            for where in list(mcp_clients.servers(document)):
                if not mcp_entries.obstacle(document.get(where)):
                    edit(document, where)

        path.write_bytes(change_of(path, "mcp", each).after)


class OwnRules:
    outcomes = frozenset({"none", "some"})
    seeds = (
        lines_of({"permissions": {"allow": ["Bash(npm test:*)", "Read(./src/**)", "mcp__a__b"]}}),
        lines_of({"permissions": {"deny": ["Edit(~/.ssh/**)"], "ask": ["WebFetch(domain:a.b)"]}}),
    )

    def __init__(self, ledger, folder, stack):
        self._file = folder / "project/.claude/settings.local.json"
        self._file.parent.mkdir(parents=True)
        stack.enter_context(chdir(folder / "project"))

    def check(self, data):
        self._file.write_bytes(data)
        found = own_rules.translations(AGENTS["claude-code"], "claude-code", "")
        rules = [each.rule for each in found if each.rule and each.file == self._file]
        text = "\n\n".join(rules)
        # No text in the agent's file adds a rule or a setting of its own.
        assert tomllib.loads(text).keys() <= {"rule"}
        assert len(parse_policy(text, "policy").rules) == len(rules)
        return "some" if rules else "none"
