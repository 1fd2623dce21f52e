"""A scripted Messages API on loopback, for the Claude Agent SDK's real command line."""

import json
import os
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock


@contextmanager
def messages_endpoint(respond, folder):
    """`respond` turns a request's body into content blocks. A tool's `input` is JSON text.

    The command line inherits this process's environment, so that is swapped for one which holds
    none of the developer's credentials or endpoints.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if "count_tokens" in self.path:
                kind, reply = "application/json", '{"input_tokens": 1}'
            else:
                kind, reply = "text/event-stream", "".join(_events(body["model"], respond(body)))
            self.send_response(200)
            self.send_header("content-type", kind)
            self.send_header("content-length", str(len(reply.encode())))
            self.end_headers()
            self.wfile.write(reply.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        kept = ("PATH", "LANG", "SAYSO_", "XDG_", "PYTEST_", "OTEL_SDK", "OPENAI_AGENTS_DISABLE")
        environment = {name: os.environ[name] for name in os.environ if name.startswith(kept)} | {
            "HOME": str(folder),
            "CLAUDE_CONFIG_DIR": str(folder / "claude"),
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.server_port}",
            "ANTHROPIC_API_KEY": "made-up",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            "CLAUDE_AGENT_SDK_SKIP_VERSION_CHECK": "1",
            "DISABLE_TELEMETRY": "1",
            "DISABLE_ERROR_REPORTING": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        try:
            with mock.patch.dict(os.environ, environment, clear=True):
                yield
        finally:
            server.shutdown()


def _events(model, blocks):
    def event(kind, **fields):
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"

    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant"}
    yield event("message_start", message=message | {"model": model, "content": [], "usage": usage})
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            start, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            start = {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": block["input"]}
        yield event("content_block_start", index=index, content_block=block | start)
        yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    reason = "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn"
    yield event("message_delta", delta={"stop_reason": reason}, usage=usage)
    yield event("message_stop")
