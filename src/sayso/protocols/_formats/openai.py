"""Models for `ChatServer`, on the `openai` package's async client."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from sayso._core.errors import InvalidInput
from sayso._system.lost_replies import hosted_call_failed
from sayso.protocols._turns import history as parts
from sayso.protocols._turns.chat import hosted_name, model_id
from sayso.protocols._validation import Json, present

from .completions import Reply, UnfinishedReply, restore_reasoning


class _OpenAIModel:
    def __init__(self, client: Any, model: str, **options: Any) -> None:
        if type(client).__name__ in ("OpenAI", "AzureOpenAI"):
            raise InvalidInput(f"Pass an openai.Async{type(client).__name__}, not the sync client.")
        self._client = client
        self._tools: list[Json] = options.pop("tools", [])
        self._options = {"model": model, "stream": True, **options}


class OpenAIChat(_OpenAIModel):
    """A model for `ChatServer` that uses Chat Completions, at OpenAI or a compatible endpoint.

    `client` is an `openai.AsyncOpenAI`. Any further `options` are sent with each request.
    """

    async def __call__(self, messages: list[Json], tools: list[Json]) -> AsyncIterator[str | Json]:
        offered = [{"type": "function", "function": _function(tool)} for tool in tools]
        model = self._options["model"]
        request = present(
            messages=[each for message in messages for each in _chat_messages(message, model)],
            tools=offered + self._tools or None,
        )
        reply = Reply()
        async with await self._client.chat.completions.create(**request, **self._options) as stream:
            async for chunk in stream:
                if chunk.choices and (text := reply.take(chunk.choices[0])):
                    yield text
        for part in reply.calls():
            yield part


class OpenAIResponses(_OpenAIModel):
    """A model for `ChatServer` that uses OpenAI's Responses API.

    `client` is an `openai.AsyncOpenAI`. Any further `options` are sent with each request. Hosted
    MCP servers go in `tools=[...]`, and need approval unless you set their `require_approval`.
    """

    async def __call__(self, messages: list[Json], tools: list[Json]) -> AsyncIterator[str | Json]:
        items = list(_input_items(messages))
        hosted = [
            {"require_approval": "always"} | tool if tool.get("type") == "mcp" else tool
            for tool in self._tools
        ]
        offered = [{"type": "function", "strict": False} | _function(tool) for tool in tools]
        approved = _approved_calls(messages)
        # A retry by the client would hand the provider the same yes twice.
        client = self._client.with_options(max_retries=0) if approved else self._client
        request = {"input": items, "tools": offered + hosted, **self._options}
        async with await client.responses.create(**request) as stream:
            async for event in stream:
                if event.type in ("response.output_text.delta", "response.refusal.delta"):
                    yield event.delta
                elif event.type == "response.output_item.done":
                    for part in _output_parts(event.item, approved):
                        yield part
                elif event.type in ("error", "response.failed"):
                    problem = event.message if event.type == "error" else event.response.error
                    raise RuntimeError(f"The provider's response failed: {problem}")
                elif event.type == "response.incomplete":
                    details = event.response.incomplete_details
                    raise UnfinishedReply(details and details.reason)
                elif event.type == "response.completed":
                    return
        raise UnfinishedReply(None)


def _function(tool: Json) -> Json:
    return {
        "name": tool["name"],
        "description": tool["description"],
        "parameters": tool["inputSchema"],
    }


def _content(message: Json) -> list[Json]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _arguments(call: Json) -> str:
    return parts.as_text(call.get("input") or {})


def _chat_messages(message: Json, model: str = "") -> Iterator[Json]:
    role, content = message["role"], _content(message)
    if role != "tool":
        made = [p for p in content if p["type"] == "tool-call" and not p.get("providerExecuted")]
        calls = [
            {
                "id": model_id(part["toolCallId"]),
                "type": "function",
                "function": {"name": part["toolName"], "arguments": _arguments(part)},
            }
            for part in made
        ]
        said: Any = "\n".join(part["text"] for part in content if part["type"] == "text")
        if files := [_chat_file(part) for part in content if part["type"] == "file"]:
            said = [{"type": "text", "text": said}, *files]
        outgoing = present(role=role, content=said, tool_calls=calls or None)
        if role == "assistant":
            restore_reasoning(outgoing, made, model)
        yield outgoing
        return
    for part in content:
        if part["type"] == "tool-result":
            text = parts.output_text(part["output"])
            yield {"role": "tool", "tool_call_id": model_id(part["toolCallId"]), "content": text}


def _chat_file(part: Json) -> Json:
    if part["mediaType"].startswith("image/"):
        return {"type": "image_url", "image_url": {"url": part["data"]}}
    return {"type": "file", "file": _inline_file(part)}


def _inline_file(part: Json) -> Json:
    return {"file_data": part["data"], "filename": part.get("filename", "file")}


def _input_items(messages: list[Json]) -> Iterator[Json]:
    hosted: dict[str, Json] = {}  # the provider's own calls, by id
    forwarded = {part["approvalId"] for part in _forwarded(messages)}
    for message in messages:
        if message["role"] == "user":
            yield {"role": "user", "content": [_input_part(part) for part in _content(message)]}
            continue
        for part in _content(message):
            kind, call = part["type"], hosted.get(part.get("toolCallId", ""))
            if kind == "text":
                yield {"role": message["role"], "content": part["text"]}
            elif kind == "tool-call" and part.get("providerExecuted"):
                hosted[part["toolCallId"]] = part
            elif kind == "tool-call":
                named = {"name": part["toolName"], "arguments": _arguments(part)}
                yield {"type": "function_call", "call_id": model_id(part["toolCallId"])} | named
            elif kind == "tool-result" and call:
                outcome = "error" if parts.is_failure(part["output"]) else "output"
                yield _hosted_result(call, outcome, parts.output_text(part["output"]))
            elif kind == "tool-result":
                call_id, text = model_id(part["toolCallId"]), parts.output_text(part["output"])
                yield {"type": "function_call_output", "call_id": call_id, "output": text}
            elif kind == "tool-approval-request" and call and part["approvalId"] in forwarded:
                yield {"type": "mcp_approval_request", "id": part["approvalId"]} | _hosted(call)
            elif kind == "tool-approval-response" and part.get("providerExecuted"):
                yield present(
                    type="mcp_approval_response",
                    approval_request_id=part["approvalId"],
                    approve=part["approved"],
                    reason=None if part["approved"] else part.get("reason"),
                )


def _input_part(part: Json) -> Json:
    if part["type"] == "text":
        return {"type": "input_text", "text": part["text"]}
    if part["mediaType"].startswith("image/"):
        return {"type": "input_image", "image_url": part["data"], "detail": "auto"}
    if not part["data"].startswith("data:"):
        return {"type": "input_file", "file_url": part["data"]}
    return {"type": "input_file"} | _inline_file(part)


def _hosted(call: Json) -> Json:
    name, server = hosted_name(call["toolName"])
    return {"name": name, "server_label": server or "", "arguments": _arguments(call)}


def _hosted_result(call: Json, outcome: str, text: str) -> Json:
    item_id = call["toolCallId"].replace("mcpr_", "mcp_", 1).replace("-", "_")[:64]
    error = {"type": "mcp_tool_execution_error", "content": text}
    item = {"type": "mcp_call", "id": item_id, outcome: error if outcome == "error" else text}
    return item | _hosted(call)


def _forwarded(messages: list[Json]) -> Iterator[Json]:
    for message in messages:
        for part in _content(message):
            if part["type"] == "tool-approval-response" and part.get("providerExecuted"):
                yield part


def _approved_calls(messages: list[Json]) -> dict[str, str]:
    """The ids of the calls that get a yes in this request, by the provider's approval id."""
    approved = {part["approvalId"] for part in _forwarded(messages) if part["approved"]}
    return {
        part["approvalId"]: part["toolCallId"]
        for message in messages
        for part in _content(message)
        if part["type"] == "tool-approval-request" and part["approvalId"] in approved
    }


def _output_parts(item: Any, approved: dict[str, str]) -> Iterator[Json]:
    if item.type == "function_call":
        yield parts.call_part(item.call_id, item.name, item.arguments)
    if item.type not in ("mcp_approval_request", "mcp_call"):
        return
    name = f"mcp.{item.server_label}.{item.name}"
    call_id = approved.get(item.approval_request_id) if item.type == "mcp_call" else None
    if call_id is None:
        yield parts.call_part(item.id, name, item.arguments, provider_run=True)
    if item.type == "mcp_approval_request":
        yield parts.request_part(item.id, item.id)
    elif item.error:
        problem = item.error.to_json(indent=None) if hasattr(item.error, "to_json") else item.error
        output = parts.error_output if hosted_call_failed(item.error) else parts.unknown_output
        yield parts.result_part(call_id or item.id, name, output(str(problem)))
    else:
        yield parts.result_part(call_id or item.id, name, parts.value_output(item.output))
