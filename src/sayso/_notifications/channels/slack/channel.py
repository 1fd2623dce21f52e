"""Posting cards to Slack, keeping them current, and holding the Socket Mode connection."""

import logging
import threading
from typing import Any

from msgspec.structs import replace

from sayso._core.errors import Forbidden
from sayso._notifications.base import Channel, Notice, Timing, Undelivered
from sayso._notifications.section import FOR_PEOPLE, Section

from . import cards
from .answers import Answers
from .api import QUIET, Api

_log = logging.getLogger("sayso.channels")
_NO_PREVIEWS = {"unfurl_links": False, "unfurl_media": False, "mrkdwn": False, "link_names": False}


class Slack(Channel):
    KEYS = (
        *("bot_token_env", "app_token_env", "signing_secret_env", "channel", "direct", "api_url"),
        *FOR_PEOPLE,
    )

    def __init__(self, section: Section) -> None:
        super().__init__(section)
        if not (token := section.token("bot_token")):
            raise section.missing("bot_token_env", "SLACK_BOT_TOKEN")
        self.listener_key = self._app_token = section.token("app_token")
        self._signing_secret = section.secret("signing_secret")
        if not (self._app_token or self._signing_secret):
            problem = (
                'to hear its buttons, a slack channel needs app_token_env = "SLACK_APP_TOKEN" '
                'for Socket Mode, or signing_secret_env = "SLACK_SIGNING_SECRET".'
            )
            raise section.error("app_token", problem)
        self._room = section.text("channel")
        is_direct = section.flag("direct", default=not self._room)
        if not (is_direct or self._room):
            raise section.missing("channel", "C0123456789")
        self.route = replace(
            self.route,
            is_shared=bool(self._room),
            personal="slack" if is_direct else None,
            follows="own messages",
        )
        self._api = Api(token, section.url("api_url") or "https://slack.com/api/")
        self._closing = threading.Event()

    @property
    def _answers(self) -> Answers:
        assert self.ledger
        return Answers(self.ledger, self._api, self.name)

    def send(self, notice: Notice) -> str | None:
        if notice.address and not cards.USER_ID.fullmatch(notice.address):
            raise Undelivered("The person's Slack id is not like U0123456789.", fault="notice")
        if notice.event == "reminded" and notice.references:
            room, _, stamp = notice.references[-1].partition(" ")
            self._post(room, text=cards.reminder(notice), thread_ts=stamp, reply_broadcast=True)
            return None
        content = cards.message(notice, self.link(notice.requests), is_private=self.is_private)
        if notice.event in ("requested", "escalated", "reminded", "test"):
            posted = self._post(notice.address or self._room, **content)
            return f"{posted['channel']} {posted['ts']}" if len(notice.requests) == 1 else None
        for reference in notice.references:
            room, _, stamp = reference.partition(" ")
            self._api.call("chat.update", "message_not_found", channel=room, ts=stamp, **content)
        return None

    def _post(self, to: str | None, **content: Any) -> dict[str, Any]:
        return self._api.call("chat.postMessage", channel=to, **_NO_PREVIEWS, **content)

    def check(self) -> None:
        self._api.call("auth.test")
        if self._app_token:
            self._socket_url()

    def listen(self) -> None:
        """Connect by Socket Mode. Every replica does, and Slack sends each click to one of them."""
        threading.Thread(target=self._stay_connected, name="sayso-slack", daemon=True).start()

    def receive_signed(
        self, body: bytes, timestamp: str | None, signature: str | None
    ) -> dict[str, Any] | None:
        if not self._signing_secret:
            raise Forbidden("This channel takes no signed requests. Give it signing_secret_env.")
        return self._answers.receive_signed(self._signing_secret, body, timestamp, signature)

    def close(self) -> None:
        self._closing.set()

    def _socket_url(self) -> str:
        return str(self._api.call("apps.connections.open", app_token=self._app_token)["url"])

    def _stay_connected(self) -> None:
        from slack_sdk.socket_mode.builtin import SocketModeClient

        # Reconnect here instead of in the SDK, so that failures back off and are reported.
        socket = SocketModeClient(
            self._app_token or "", QUIET, self._api.client, auto_reconnect_enabled=False
        )
        socket.socket_mode_request_listeners.append(self._on_message)
        failures, wait = 0, 0.0
        while not self._closing.wait(wait):
            try:
                if not socket.is_connected():
                    self._connect(socket)
                self.trouble, failures, wait = None, 0, 1.0
            except Exception as error:
                failures += 1
                cause = error if isinstance(error, Undelivered) else type(error).__name__
                self.trouble = f"Its buttons don't work, as Socket Mode is not connected: {cause}"
                _log.warning("Channel %s: %s", self.name, self.trouble)
                wait = getattr(error, "retry_after", None) or Timing().backoff(failures)
        socket.close()

    def _connect(self, socket: Any) -> None:
        with socket.connect_operation_lock:  # the SDK reconnects too, when Slack asks it to
            if not socket.is_connected():
                socket.wss_uri = self._socket_url()
                socket.connect()
            if not socket.is_connected():
                raise Undelivered("Slack's socket can't be reached.")

    def _on_message(self, socket: Any, request: Any) -> None:
        reply = None
        try:
            if request.type == "interactive":
                reply = self._answers.receive(request.payload)
        except Exception:
            _log.exception("Channel %s failed on an answer.", self.name)
        else:
            payload = {"payload": reply} if reply else {}
            socket.send_socket_mode_response({"envelope_id": request.envelope_id, **payload})
