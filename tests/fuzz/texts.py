"""The editor of clients' settings, beside `json`, and the reader of commands, beside `shlex`."""

import json
import shlex

import sayso
from sayso._coding_agents.jsonc import Document
from sayso._policy.shell.reader import read_script


class Settings:
    outcomes = frozenset({"refused", "edited"})
    seeds = (
        b'{"mcpServers":{"a":{"command":"x","args":["-y","// no"],"env":{"K":"/* v */"}}},"n":1}',
        b'{\n  // mine\n  "mcpServers": {"a": {"args": [1, /* two */ 2,],},},\r\n\t"b": null\n}',
    )

    def __init__(self, *_):
        pass

    def check(self, data):
        text = data.decode(errors="replace")
        try:
            document = Document(text, "file")
            before = document.get(())
            document.set(("sayso", "new"), ["x"])
        except sayso.InvalidInput:
            return "refused"
        expected = before | {"sayso": before.get("sayso", {}) | {"new": ["x"]}}
        assert repr(Document(document.text, "file").get(())) == repr(expected)
        try:
            strict = json.loads(text)
        except ValueError:
            return "edited"
        assert repr(before) == repr(strict)
        assert repr(json.loads(document.text)) == repr(expected)
        return "edited"


class Commands:
    outcomes = frozenset({"doubted", "plain"})
    seeds = (
        b'git commit -m \'a "b"\' --author="c d" e\\ f',
        b"make lint && make test; ls 2>/dev/null | wc -l",
        b"cat <<E\n$(rm x) `y` ${z:-a}\nE\nfor a in *; do (b) & done # c",
    )

    def __init__(self, *_):
        pass

    def check(self, data):
        text = data.decode(errors="replace")
        script = read_script(text)
        if script.doubt:
            return "doubted"
        # `shlex` knows words and quotes, and nothing else.
        if len(script.commands) == 1 and not set(text) & set(";&|<>#\n\r$`"):
            assert list(script.commands[0].argv) == shlex.split(text)
        return "plain"
