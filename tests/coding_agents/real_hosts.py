"""The real coding agents, each with a scripted model on loopback and a home of its own.

A script is a list of `(tool, arguments)`. The model makes one call a turn. Each function gives
back what the model was last sent, as JSON text, which holds every tool's result.
"""

import json
import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

from tests.adapters.messages_endpoint import messages_endpoint

_KEPT = ("PATH", "LANG", "SAYSO_", "XDG_", "PYTHONPATH")


def claude_code(script, home, project, *flags):
    heard = []

    def respond(body):
        heard.append(body["messages"])
        step = sum(message["role"] == "assistant" for message in body["messages"])
        if step >= len(script) or not body.get("tools"):
            return [{"type": "text", "text": "done"}]
        name, given = script[step]
        return [{"type": "tool_use", "id": f"t{step}", "name": name, "input": json.dumps(given)}]

    program = Path(find_spec("claude_agent_sdk").origin).with_name("_bundled") / "claude"
    ours = _environment(home) | {"CLAUDE_CONFIG_DIR": str(home / ".claude")}
    with messages_endpoint(respond, home):
        _run([program, "-p", "go", *flags], project, os.environ | ours)
    return json.dumps(heard[-1])


def codex(program, script, home, project, *flags):
    heard = []

    def respond(body):
        heard.append(body["input"])
        step = sum(item.get("type", "").endswith("call_output") for item in body["input"])
        item = {"type": "message", "role": "assistant", "content": []}
        if step < len(script):
            name, given = script[step]
            item = {"name": name, "call_id": f"c{step}"} | (
                {"type": "custom_tool_call", "input": given}
                if isinstance(given, str)
                else {"type": "function_call", "arguments": json.dumps(given)}
            )
        return [
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": f"r{step}"}},
        ]

    with _endpoint(respond) as url:
        _configure_codex(home, url)
        # A person trusts a hook in Codex's own /hooks screen. This flag stands in for that.
        trusting = "--dangerously-bypass-hook-trust"
        command = [program, "exec", "--skip-git-repo-check", trusting, *flags, "go"]
        _run(command, project, _environment(home))
    return json.dumps(heard[-1])


def codex_hooks(program, home, project):
    """The hooks that Codex finds, as its /hooks screen gets them."""
    client = {"clientInfo": {"name": "tests", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": client},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(project)]}},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with _endpoint(lambda _: []) as url:
        _configure_codex(home, url)
        with subprocess.Popen([program, "app-server"], env=_environment(home), **pipes) as server:
            print(*map(json.dumps, messages), sep="\n", file=server.stdin, flush=True)
            reply = next(each for each in map(json.loads, server.stdout) if each.get("id") == 2)
    return reply["result"]["data"][0]["hooks"]


def _configure_codex(home, url):
    (home / ".codex").mkdir(exist_ok=True)
    (home / ".codex/config.toml").write_text(f"""
        model = "gpt-5.5"
        model_provider = "scripted"
        check_for_update_on_startup = false
        analytics.enabled = false
        feedback.enabled = false
        features = {{ plugins = false, apps = false }}
        otel.metrics_exporter = "none"
        model_providers.scripted = {{ name = "scripted", base_url = "{url}/v1" }}
    """)


GEMINI_SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
}


def gemini(program, script, home, project, *flags):
    """Its settings.json must hold `GEMINI_SETTINGS`."""
    heard = []

    def respond(body):
        heard.append(body["contents"])
        step = sum(turn["role"] == "model" for turn in body["contents"])
        part = {"text": "done"}
        if step < len(script):
            part = {"functionCall": {"name": script[step][0], "args": script[step][1]}}
        content = {"role": "model", "parts": [part]}
        return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]

    with _endpoint(respond) as url:
        environment = _environment(home) | {
            "GEMINI_API_KEY": "made-up",
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_CLI_NO_RELAUNCH": "1",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }
        _run([program, "-m", "gemini-2.5-pro", "-p", "go", *flags], project, environment)
    return json.dumps(heard[-1])


def _environment(home):
    kept = {name: value for name, value in os.environ.items() if name.startswith(_KEPT)}
    return kept | {"HOME": str(home)}


def _run(command, folder, environment):
    done = subprocess.run(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=170,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def _endpoint(respond):
    """`respond` turns a request's body into server-sent events."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            reply = "".join(f"data: {json.dumps(event)}\n\n" for event in respond(body)).encode()
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.send_header("content-length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
