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


class Heard(str):
    """The conversation in a request to the model. `tools` is what the model was offered."""

    def __new__(cls, request, conversation):
        heard = super().__new__(cls, json.dumps(request[conversation]))
        heard.tools = request.get("tools")
        return heard


def claude_code(script, home, project, *flags):
    heard = []

    def respond(body):
        heard.append(body)
        step = sum(message["role"] == "assistant" for message in body["messages"])
        if step >= len(script) or not body.get("tools"):
            return [{"type": "text", "text": "done"}]
        name, given = script[step]
        return [{"type": "tool_use", "id": f"t{step}", "name": name, "input": json.dumps(given)}]

    _run_claude_code(["-p", "go", *flags], respond, home, project)
    return Heard(heard[-1], "messages")


def claude_code_doctor(home, project):
    return _run_claude_code(["doctor"], lambda _: [], home, project)


def _run_claude_code(arguments, respond, home, project):
    program = Path(find_spec("claude_agent_sdk").origin).with_name("_bundled") / "claude"
    ours = _environment(home) | {"CLAUDE_CONFIG_DIR": str(home / ".claude")}
    with messages_endpoint(respond, home):
        return _run([program, *arguments], project, os.environ | ours)


def codex(program, script, home, project, *flags):
    heard = []

    def respond(body):
        heard.append(body)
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
    return Heard(heard[-1], "input")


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


def codex_schema(program, home, name):
    """One of the JSON Schemas that Codex publishes of its own protocol."""
    command = [program, "app-server", "generate-json-schema", "--out", home / "schemas"]
    _run(command, home, _environment(home))
    return json.loads((home / "schemas" / name).read_bytes())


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
        heard.append(body)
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
    return Heard(heard[-1], "contents")


def copilot(program, script, home, project, *flags, model="scripted"):
    """The name of the model decides which editing tools it is offered."""
    (home / ".copilot").mkdir(exist_ok=True)
    (home / ".copilot/config.json").write_text(json.dumps({"trustedFolders": [str(project)]}))
    heard = []
    with _chat_endpoint(script, heard) as url:
        environment = _environment(home) | {
            "COPILOT_OFFLINE": "true",  # no sign-in, telemetry or updates
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_BASE_URL": url,
            "COPILOT_MODEL": model,
            "XDG_CACHE_HOME": str(program.parent.parent / ".cache"),  # it unpacks itself there
        }
        _run([program, "-p", "go", *flags], project, environment)
    return Heard(heard[-1], "messages")


def opencode_program(programs):
    [program] = programs.parent.glob("opencode-*/bin/opencode*")
    return program


def opencode(programs, script, home, project, *, model="scripted", **settings):
    # OpenCode fetches its library for plugins unless it seems to be there. Sayso's needs none.
    folder = Path(os.environ["XDG_CONFIG_HOME"], "opencode")
    (folder / "node_modules").mkdir(parents=True, exist_ok=True)
    lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    (folder / "package-lock.json").write_text(json.dumps(lock))
    heard, off = [], ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
    with _chat_endpoint(script, heard) as url:
        provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url}}
        settings |= {
            "share": "disabled",
            "snapshot": False,
            "enabled_providers": ["local"],
            "provider": {"local": provider | {"models": {model: {}}}},
            "model": f"local/{model}",
        }
        environment = _environment(home) | {f"OPENCODE_DISABLE_{name}": "1" for name in off}
        environment["OPENCODE_CONFIG_CONTENT"] = json.dumps(settings)
        environment["npm_config_offline"] = "true"
        _run([opencode_program(programs), "run", "--title=test", "go"], project, environment)
    return Heard(heard[-1], "messages")


def _chat_endpoint(script, heard):
    """A model that speaks OpenAI's Chat Completions."""

    def respond(body):
        heard.append(body)
        step = sum(message["role"] == "tool" for message in body["messages"])
        choice = {"delta": {"role": "assistant", "content": "done"}, "finish_reason": "stop"}
        if step < len(script):
            name, given = script[step]
            text = given if isinstance(given, str) else json.dumps(given)
            call = {"index": 0, "id": f"c{step}", "type": "function"}
            calls = [call | {"function": {"name": name, "arguments": text}}]
            delta = {"role": "assistant", "tool_calls": calls}
            choice = {"delta": delta, "finish_reason": "tool_calls"}
        return [{"id": f"r{step}", "model": body["model"], "choices": [{"index": 0, **choice}]}]

    return _endpoint(respond)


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
    return done.stdout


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
