"""Recording a client's reply to a confirmation as its user's decision."""

from google.adk.tools.tool_confirmation import ToolConfirmation
from google.adk.tools.tool_context import ToolContext

from sayso._core.errors import Conflict, Error, Forbidden, InvalidInput
from sayso._gate.gate import Gate, runtime_of
from sayso.protocols._turns.chat import Chat, Decider

from ._confirmations import origin_of, request_answered, vote_of
from ._delegation import Delegation

_REFUSED = "The reply was refused, and the request is still pending."


class Replies:
    def __init__(self, gate: Gate, decider: Decider) -> None:
        if not (decider is None or isinstance(decider, Gate) or callable(decider)):
            raise InvalidInput("decider must be a sayso.Gate, or a function from the user to one.")
        self._gate = gate
        self._decider = decider

    def take(
        self, reply: ToolConfirmation, context: ToolContext, key: str, nested: Delegation | None
    ) -> str | None:
        """Record a reply to the call with this `key`. Returns the reason if it was refused."""
        events, call_id = context.session.events, context.function_call_id or ""
        if not (request_id := request_answered(events, call_id, reply)):
            return None
        made = origin_of(events, call_id)
        try:
            request = runtime_of(self._gate).ledger.requests.get(request_id)
            is_for_this_call = request.tool_call_id == key or (
                nested and nested.waits_for(request.id)
            )
            if not made or not is_for_this_call:
                return "The reply was refused: it is to the request of another call."
            vote = vote_of(reply, request, made[1].args or {}, context.user_id)
            chat = Chat(self._gate, request.chat_id or "", context.user_id, self._decider)
            chat.decide(request, vote)
        except Conflict:
            return None  # the request was already closed, and that result stands
        except Error as error:
            lacks_decider = self._decider is None and runtime_of(self._gate).is_remote
            if isinstance(error, Forbidden) and lacks_decider:
                return f"{_REFUSED} {error} Answer in the inbox, or give the plugin a decider=."
            return f"{_REFUSED} {error}"
        return None
