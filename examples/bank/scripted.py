"""A stand-in for a model, so that the example runs with no key."""

import re

_TRANSFER = re.compile(r"\$?(\d[\d,]{0,12})\s+(?:dollars\s+)?to\s+(\w+)", re.IGNORECASE)
_HELP = "I can send money. Try “Send $2,500 to Ben”, and add “in the browser” or “over MCP”."


async def scripted_model(messages, tools):
    last = messages[-1]
    if last["role"] == "tool":
        outputs = [part["output"] for part in last["content"] if part["type"] == "tool-result"]
        yield " ".join(map(_retell, outputs))
        return
    said = " ".join(part.get("text", "") for part in last["content"])
    if not (wanted := _TRANSFER.search(said)):
        yield _HELP
        return
    place = next((each for each in ("browser", "mcp") if each in said.lower()), "server")
    arguments = {"amount": int(wanted[1].replace(",", "")), "to": wanted[2]}
    name = f"{place}_transfer"
    yield {"type": "tool-call", "toolCallId": "call", "toolName": name, "input": arguments}


def _retell(output):
    if output["type"] == "execution-denied":
        return "That was denied, so I sent nothing."
    if output["type"] == "error-text":
        return f"That did not work. {output['value']}"
    return f"Done. {output['value']}"
