"""Calling Slack's Web API, and turning each kind of failure into an `Undelivered`."""

import logging
import re
from http.client import HTTPException
from typing import Any

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError, SlackClientError

from sayso._notifications.base import TIMEOUT, Undelivered
from sayso._notifications.channels.http import retry_after

# Silence the SDK's log, which can hold whole messages. Sayso reports each failure itself.
QUIET = logging.Logger("slack_sdk", logging.CRITICAL)

_TOKEN = "Check the token, and that the app is installed."
_HINTS = {
    "account_inactive": _TOKEN,
    "invalid_auth": _TOKEN,
    "not_authed": _TOKEN,
    "token_revoked": _TOKEN,
    "not_allowed_token_type": "The bot's token starts with xoxb-, and the app's with xapp-.",
    "missing_scope": "The bot needs chat:write, and the app's token connections:write.",
    "channel_not_found": "Check the id, and invite the app to a private channel.",
    "not_in_channel": "Invite the app to the channel.",
    "restricted_action": "The workspace does not let the app post in this room. Ask its admin.",
    "is_archived": "Unarchive the channel, or name another.",
    "messages_tab_disabled": "Turn on the Messages tab in the app's App Home settings.",
}
# Prefixes of the error codes that concern one room or person, and so need not delay the others.
_ONE_RECIPIENT = (
    *("channel_not_found", "not_in_channel", "is_archived", "messages_tab_disabled"),
    *("restricted_action", "ekm_access_denied", "no_permission", "team_access_not_granted"),
    *("slack_connect_file_link_sharing_blocked", "cannot_reply_to_message"),
)
_ONE_NOTICE = (
    *("invalid_blocks", "msg_too_long", "msg_blocks_too_long", "cannot_dm_bot"),
    *("user_not_found", "user_disabled", "cant_update_message", "edit_window_closed"),
)


class Api:
    def __init__(self, token: str, url: str) -> None:
        # Turn off the SDK's retries, so that only the outbox decides when to try again.
        self.client = WebClient(token, url, int(TIMEOUT), logger=QUIET, retry_handlers=[])

    def call(self, method: str, tolerate: str = "", /, **arguments: Any) -> dict[str, Any]:
        try:
            reply = getattr(self.client, method.replace(".", "_"))(**arguments)
        except SlackApiError as error:
            if tolerate and _code(error) == tolerate:
                return {}
            raise _explain(error) from None
        except (OSError, HTTPException, SlackClientError) as error:
            cause = getattr(error, "reason", None) or type(error).__name__
            raise Undelivered(f"Slack can't be reached: {cause}.") from None
        return dict(reply.data)


def _code(error: SlackApiError) -> str:
    code = str(error.response.get("error"))
    return code if re.fullmatch("[a-z_]{1,60}", code) else "something that is not its API"


def _explain(error: SlackApiError) -> Undelivered:
    code = _code(error)
    if getattr(error.response, "status_code", None) == 429 or code == "ratelimited":
        headers = {name.lower(): value for name, value in error.response.headers.items()}
        wait = retry_after(headers.get("retry-after")) or 30
        return Undelivered("Slack asked Sayso to slow down.", retry_after=wait)
    problem = f"Slack answered {code}. {_HINTS.get(code, '')}".rstrip()
    if code in _ONE_NOTICE:
        return Undelivered(problem, fault="notice")
    return Undelivered(problem, fault="recipient" if code.startswith(_ONE_RECIPIENT) else "channel")
