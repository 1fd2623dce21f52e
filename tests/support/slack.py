"""Slack on loopback, scripted from its published contract: Web API, Socket Mode and signing."""

import hashlib
import hmac
import itertools
import json
import queue
import threading
import time
from contextlib import ExitStack, suppress
from urllib.parse import parse_qsl, urlencode

import httpx2
from slack_sdk.models.blocks import Block
from slack_sdk.models.views import View
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.support import eventually
from tests.support.endpoints import Endpoint


def parts_of(value):
    """Every object in a tree of blocks."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from parts_of(member)


class Message:
    def __init__(self, to, channel, ts, content):
        self.to, self.channel, self.ts, self.content = to, channel, ts, content

    @property
    def text(self):
        texts = (part.get("text") for part in parts_of(self.content))
        return "\n".join(text for text in texts if isinstance(text, str))

    @property
    def buttons(self):
        return {p["action_id"]: p for p in parts_of(self.content) if p.get("type") == "button"}


class ScriptedSlack:
    def __init__(self):
        self.environment = {
            "SLACK_BOT_TOKEN": "xoxb-test",
            "SLACK_APP_TOKEN": "xapp-test",
            "SLACK_SIGNING_SECRET": "signing-test",
        }
        self.messages, self.whispers, self.dialogs, self.sockets = [], [], [], []
        self.refusals = []  # replies for the next posts, as (status, headers, body)
        self._numbers = itertools.count(1)
        self._acknowledgements = queue.Queue()

    def __enter__(self):
        self._stack = ExitStack()
        self.api = self._stack.enter_context(Endpoint(self._answer))
        self._server = serve(self._hold, "127.0.0.1", 0, close_timeout=0.1, ping_interval=None)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        self._stack.callback(self._server.shutdown)
        return self

    def __exit__(self, *_):
        self._stack.close()

    def settings(self, more="", *, socket=True):
        """The [[channel]] that points Sayso here. With no `channel`, it writes to people."""
        hearing = "app_token" if socket else "signing_secret"
        return (
            f'[[channel]]\ntype = "slack"\napi_url = "{self.api.url}/api/"\n'
            f'bot_token_env = "SLACK_BOT_TOKEN"\n'
            f'{hearing}_env = "SLACK_{hearing.upper()}"\n{more}\n'
        )

    def messages_to(self, to):
        return [each for each in self.messages if to in (each.to, each.channel)]

    def message_to(self, to, number=1):
        """Wait for a user's or a channel's first message, or a later one."""
        return eventually(lambda: self.messages_to(to)[number - 1 :])[0]

    def click(self, message, action, user):
        return self.over_socket(self.click_payload(message, action, user))

    def click_payload(self, message, action, user):
        return {
            "type": "block_actions",
            "user": {"id": user, "username": "someone", "team_id": "T0TEAM"},
            "team": {"id": "T0TEAM"},
            "channel": {"id": message.channel},
            "container": {"type": "message", "message_ts": message.ts},
            "trigger_id": f"trigger.{next(self._numbers)}",
            "actions": [message.buttons[action]],
        }

    def submit(self, reason, user):
        """Fill in the dialog that was opened last."""
        state = {"values": {"reason": {"reason": {"type": "plain_text_input", "value": reason}}}}
        view = {**eventually(lambda: self.dialogs)[-1], "state": state}
        return self.over_socket({"type": "view_submission", "user": {"id": user}, "view": view})

    def over_socket(self, payload):
        """Returns the payload of Sayso's acknowledgement."""
        envelope = {"envelope_id": f"e{next(self._numbers)}", "type": "interactive"}
        eventually(lambda: self.sockets)[-1].send(json.dumps({**envelope, "payload": payload}))
        acknowledgement = self._acknowledgements.get(timeout=30)
        assert acknowledgement["envelope_id"] == envelope["envelope_id"]
        return acknowledgement.get("payload")

    def signed(self, payload, *, secret=None, age=0):
        """The `content` and `headers` of the POST that Slack would make."""
        body, at = urlencode({"payload": json.dumps(payload)}), str(int(time.time() - age))
        key = (secret or self.environment["SLACK_SIGNING_SECRET"]).encode()
        signature = hmac.new(key, f"v0:{at}:{body}".encode(), hashlib.sha256).hexdigest()
        headers = {
            "Content-Type": "application/x-www-form-urlencoded",
            "X-Slack-Request-Timestamp": at,
            "X-Slack-Signature": f"v0={signature}",
        }
        return {"content": body, "headers": headers}

    def post(self, server_url, signed, name="slack"):
        return httpx2.post(f"{server_url}/slack/{name}", **signed, timeout=30, verify=False)

    def _hold(self, socket):
        socket.send(json.dumps({"type": "hello", "num_connections": 1}))
        self.sockets.append(socket)
        with suppress(ConnectionClosed):
            for text in socket:
                self._acknowledgements.put(json.loads(text))
        self.sockets.remove(socket)

    def _answer(self, call):
        method, text = call.path.removeprefix("/api/"), call.body.decode()
        given = json.loads(text) if text.startswith("{") else dict(parse_qsl(text))
        if self.refusals and method == "chat.postMessage":
            return self.refusals.pop(0)
        token = "xapp-test" if method == "apps.connections.open" else "xoxb-test"
        if call.headers["authorization"] != f"Bearer {token}":
            reply = {"error": "invalid_auth"}
        elif not _are_valid(given.get("blocks", [])):
            reply = {"error": "invalid_blocks"}
        else:
            reply = self._do(method, given)
        body = json.dumps({"ok": "error" not in reply, **reply})
        return 200, {"Content-Type": "application/json; charset=utf-8"}, body

    def _do(self, method, given):
        if method == "apps.connections.open":
            return {"url": f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}/link?ticket=1"}
        if method == "chat.postMessage":
            to = given["channel"]
            channel = f"D{to[1:]}" if to.startswith("U") else to
            self.messages.append(Message(to, channel, f"1700.{next(self._numbers):06}", given))
            return {"channel": channel, "ts": self.messages[-1].ts}
        if method == "chat.update":
            for message in self.messages:
                if (message.channel, message.ts) == (given["channel"], given["ts"]):
                    message.content = given
                    return {}
            return {"error": "message_not_found"}
        if method == "chat.postEphemeral":
            self.whispers.append((given["user"], given["text"]))
        elif method == "views.open":
            View(**given["view"]).validate_json()
            self.dialogs.append(given["view"])
        elif method != "auth.test":
            return {"error": "unknown_method"}
        return {}


def _are_valid(blocks):
    """By the SDK's own models, which know Slack's limits."""
    try:
        return len(blocks) <= 50 and all(Block.parse(block).to_dict() for block in blocks)
    except Exception:
        return False
