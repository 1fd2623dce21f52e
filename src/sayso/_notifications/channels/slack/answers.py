"""Turning a click in Slack into a decision, or into a refusal that is logged and explained."""

import logging
from typing import Any
from urllib.parse import parse_qs

import msgspec
from slack_sdk.signature import SignatureVerifier

from sayso._contract.records import Person
from sayso._core.errors import Error, Forbidden, InvalidInput
from sayso._core.model.call import Request
from sayso._core.model.commands import read_vote
from sayso._core.model.decision import Verdict
from sayso._ledger.access import Actor, Author
from sayso._ledger.local import LocalLedger
from sayso._ledger.tables import people, requests
from sayso._ledger.tables.tenancy import within
from sayso._notifications.base import Undelivered
from sayso._notifications.wording import inert

from . import cards
from .api import Api

_log = logging.getLogger("sayso.channels")
_VERDICTS: dict[str, Verdict] = {
    "approve": "approve",
    "deny": "deny",
    "explain": "deny",
    "revise": "revise",
}
_SIGNATURE_LIFE = 660.0  # a signature is valid for five minutes either side of its time


class _Named(msgspec.Struct):
    id: str


class _Action(msgspec.Struct):
    action_id: str
    value: str = ""


class _Field(msgspec.Struct):
    value: str | None = None


class _State(msgspec.Struct):
    values: dict[str, dict[str, _Field]] = {}


class _View(msgspec.Struct):
    callback_id: str = ""
    private_metadata: str = ""
    state: _State = msgspec.field(default_factory=_State)


class _Interaction(msgspec.Struct):
    type: str
    user: _Named
    channel: _Named | None = None
    trigger_id: str = ""
    actions: list[_Action] = []
    view: _View | None = None


class Answers:
    def __init__(self, ledger: LocalLedger, api: Api, channel: str) -> None:
        self._ledger, self._api, self._channel = ledger, api, channel
        self._database = ledger.database

    def receive_signed(
        self, secret: str, body: bytes, timestamp: str | None, signature: str | None
    ) -> dict[str, Any] | None:
        try:
            is_valid = SignatureVerifier(secret).is_valid(body, timestamp, signature)
        except (OverflowError, TypeError, ValueError):
            is_valid = False
        if not (is_valid and self._is_new(signature)):
            why = "it was sent before" if is_valid else "its signature is wrong or too old"
            self._database.log_refusal("slack request", None, channel=self._channel, reason=why)
            raise Forbidden(f"This request is refused: {why}.")
        [payload, *_] = parse_qs(body.decode()).get("payload", [""])
        if not payload:
            return None  # such as Slack's check of the certificate
        try:
            return self.receive(msgspec.json.decode(payload))
        except msgspec.DecodeError:
            raise InvalidInput("The payload is not one of Slack's interactions.") from None

    def _is_new(self, signature: str | None) -> bool:
        with self._database.write() as writing:
            now = writing.now().timestamp()
            writing.change(
                "DELETE FROM slack_signatures WHERE seen_at < ?", (now - _SIGNATURE_LIFE,)
            )
            sql = "INSERT INTO slack_signatures VALUES (?, ?) ON CONFLICT DO NOTHING"
            return bool(writing.change(sql, (signature, now)))

    def receive(self, payload: object) -> dict[str, Any] | None:
        """Handle an interaction that came from Slack, and return the acknowledgement."""
        interaction = msgspec.convert(payload, _Interaction)
        if interaction.type == "view_submission" and interaction.view:
            field = interaction.view.state.values.get("reason", {}).get("reason", _Field())
            answer = (interaction.view.callback_id, interaction.view.private_metadata)
            if problem := self._answer(interaction, *answer, (field.value or "").strip()):
                return {"response_action": "errors", "errors": {"reason": problem}}
        elif interaction.type == "block_actions" and interaction.actions:
            action = interaction.actions[0]
            if problem := self._answer(interaction, action.action_id, action.value, None):
                self._reply_privately(interaction, problem)
        return None

    def _answer(
        self, interaction: _Interaction, action: str, request_id: str, reason: str | None
    ) -> str | None:
        """Decide a request, or open a dialog for a reason.

        Returns why that failed, if it did. `reason` is None until the person has been asked for
        one.
        """
        if not (verdict := _VERDICTS.get(action)):
            return None
        try:
            person, request = self._admit(interaction.user.id, request_id, verdict)
            by_rule = verdict == "approve" and any(e.needs_reason for e in request.requirements)
            is_required = by_rule or verdict == "revise"
            if reason is None and (is_required or action == "explain"):
                dialog = cards.reason_dialog(request, verdict, is_required=is_required)
                self._api.call("views.open", trigger_id=interaction.trigger_id, view=dialog)
                return None
            actor = Actor("approver", Author(person.name, "slack"), person, person.tenant)
            vote = read_vote(verdict, reason=reason)
            self._ledger.acting_as(actor).requests.decide(request.id, vote)
        except Undelivered as failure:
            return f"Sayso could not ask for your reason, so nothing was decided. {failure}"
        except Error as error:
            return inert(str(error), 500)
        return None

    def _admit(self, user: str, request_id: str, verdict: Verdict) -> tuple[Person, Request]:
        """Check that the Slack user is linked, and saw enough to approve.

        The ledger checks the rest.
        """
        with self._database.read() as reading:
            asked = requests.find(reading, request_id) if request_id.isalnum() else None
            person = people.by_slack_id(within(reading, asked.tenant) if asked else reading, user)
        if person is None:
            problem = (
                "Your Slack account is not linked to an approver, so this did not count. "
                f"An admin can link it on the People page. Your Slack id is {user}."
            )
        else:
            request = self._ledger.requests.get(request_id)
            # Channels that share an app get each other's clicks, so ignore this one's `private`.
            why_not = cards.why_no_button(request)
            if verdict != "approve" or not why_not:
                return person, request
            problem = f"{why_not} Review it in the inbox."
        details = {"channel": self._channel, "slackUser": user, "requestId": request_id}
        by = person.name if person else None
        self._database.log_refusal("slack decision", by, reason=problem, **details)
        raise Forbidden(problem)

    def _reply_privately(self, interaction: _Interaction, text: str) -> None:
        """Send a message that only the person who clicked can see."""
        room, text = (interaction.channel or interaction.user).id, cards.escape(text)
        try:
            self._api.call("chat.postEphemeral", channel=room, user=interaction.user.id, text=text)
        except Undelivered as failure:
            _log.warning("Channel %s: %s", self._channel, failure)
