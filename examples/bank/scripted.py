"""A stand-in for a model, so that the example runs with no key."""

import re

_TRANSFER = re.compile(r"(?:^|\s)(\S*\d\S*)\s+(?:dollars\s+)?to\s+(\w+)", re.IGNORECASE)
_AMOUNT = re.compile(r"\$?([1-9]\d{0,2}(?:,\d{3}){1,3}|\d{1,12})(\.\d\d?)?")
_HELP = "I can send money. Try “Send $2,500 to Ben”, and add “in the browser” or “over MCP”."
_UNCLEAR = "I didn't understand the amount, so I sent nothing. Write one amount, like $1,200.50."
# A real model puts Sayso's messages into its own words. These are the phrases that tell them apart.
_RETOLD = {
    "a person sent it back": "That was sent back, so I sent nothing. What should I send instead?",
    "a person denied it": "That was denied, so I sent nothing.",
    "the request expired": "That waited too long and expired, so I sent nothing.",
    "it was cancelled": "That was cancelled, so I sent nothing.",
    "not an amount that this account can send": "Your account can't send that amount.",
    "did not run": "The bank did not allow that, so I sent nothing.",
}
_UNSURE = "I can't tell whether that went through. Check your transfers before you try again."


async def scripted_model(messages, tools):
    last = messages[-1]
    if last["role"] == "tool":
        outputs = [part["output"] for part in last["content"] if part["type"] == "tool-result"]
        yield " ".join(map(_retell, outputs))
        return
    said = " ".join(part.get("text", "") for part in last["content"])
    wanted = _TRANSFER.search(said)
    numbers = re.findall(r"\S*\d\S*", said)
    if not numbers:
        yield _HELP
    elif not (wanted and len(numbers) == 1 and (amount := _AMOUNT.fullmatch(wanted[1]))):
        yield _UNCLEAR
    else:
        place = next((each for each in ("browser", "mcp") if each in said.lower()), "server")
        arguments = {"amount": float(amount[0].lstrip("$").replace(",", "")), "to": wanted[2]}
        name = f"{place}_transfer"
        yield {"type": "tool-call", "toolCallId": "call", "toolName": name, "input": arguments}


def _retell(output):
    if output["type"] == "execution-denied":
        return _in_own_words(output.get("reason") or "a person denied it")
    if output["type"] == "error-text":
        return _in_own_words(output["value"])
    # If a person edited the call, a paragraph for the model comes before the result.
    return "Done. " + str(output["value"]).rpartition("\n\n")[2]


def _in_own_words(message):
    return next((words for phrase, words in _RETOLD.items() if phrase in message), _UNSURE)
