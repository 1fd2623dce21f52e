"""A stand-in for a model: it refunds an order, mails the customer, and says how that went."""

import re

from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

_REQUEST = re.compile(r"(?i)refund \$?(\d{1,3}(?:,\d{3})+|\d+)(\.\d\d?)? (?:for|on) order #?(\d+)")
_HELP = 'I did not understand that. Try "Refund $250 for order 7".'


def _next_part(last):
    if not isinstance(last, ToolReturnPart):
        if not (asked := _REQUEST.search(str(last.content))):
            return TextPart(_HELP)
        amount = asked[1].replace(",", "") + (asked[2] or "")
        return ToolCallPart("refund", {"order": int(asked[3]), "amount": amount})
    if last.tool_name == "mail_customer":
        return TextPart(f"Done. {last.content}")
    if note := re.search(r"Their note: (.*)", str(last.content)):
        return TextPart(f"The manager sent it back: {note[1]}")
    if done := re.search(r"(?m)^Refunded \$.*", str(last.content)):  # after any word of an edit
        return ToolCallPart("mail_customer", {"text": done[0]})
    return TextPart("The refund was not made.")


def _respond(messages, _):
    return ModelResponse([_next_part(messages[-1].parts[-1])])


model = FunctionModel(_respond)
