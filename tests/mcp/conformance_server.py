"""The tools, resources and prompts that the official conformance suite calls, on the official SDK.

It serves Streamable HTTP on a free port, and the stdio transport on another, for pipe.py:
the suite opens dozens of sessions, and the SDK is slow to import.
"""

import asyncio
import json
import socket
import threading
import warnings

import anyio
import mcp_types as types
import uvicorn
from mcp import MCPError
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.shared.subscriptions import PromptsListChanged, ToolsListChanged

warnings.simplefilter("ignore")  # sampling and logging are deprecated, and the suite tests them
BYTES = "c2F5c28="
IMAGE = {"type": "image", "data": BYTES, "mimeType": "image/png"}
bus = InMemorySubscriptionBus()
tools = {}


def text(words):
    return {"type": "text", "text": words}


def embedded(uri):
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "Hi"}}


def fields(**properties):
    return {"type": "object", "properties": properties}


def tool(name, schema=None):
    def register(function):
        tools[name] = (function, schema or fields())
        return function

    return register


def fixed(name, *content, **more):
    @tool(name)
    async def answer(context, params):
        return {"content": list(content), **more}


fixed("test_simple_text", text("This is a simple text response for testing."))
fixed("test_image_content", IMAGE)
fixed("test_audio_content", {"type": "audio", "data": BYTES, "mimeType": "audio/wav"})
fixed("test_embedded_resource", embedded("test://embedded-resource"))
fixed("test_multiple_content_types", text("Three kinds:"), IMAGE, embedded("test://mixed"))
fixed("test_error_handling", text("It fails on purpose."), isError=True)


@tool("test_custom_header", fields(region={"type": "string", "x-mcp-header": "Region"}))
async def region(context, params):
    return f"In {params.arguments.get('region')}"


@tool("test_logging_tool")
@tool("test_tool_with_logging")
async def log(context, params):
    for words in ("Tool execution started", "Tool processing data", "Tool execution completed"):
        await context.session.send_log_message("info", words, related_request_id=context.request_id)
    return "Logged"


@tool("test_tool_with_progress")
async def progress(context, params):
    for done in (0, 50, 100):
        await context.session.report_progress(done, 100)
        await asyncio.sleep(0.02)
    return "Done"


@tool("hang")
async def hang(context, params):
    try:
        await context.session.report_progress(0)
        await asyncio.Event().wait()
    finally:
        print("hang was cancelled", flush=True)


@tool("test_sampling", fields(prompt={"type": "string"}))
async def sample(context, params):
    message = types.SamplingMessage(role="user", content=text(params.arguments["prompt"]))
    said = await context.session.create_message(
        [message], max_tokens=100, related_request_id=context.request_id
    )
    return f"LLM response: {said.content.text}"


def eliciting(name, /, **properties):
    @tool(name, fields(message={"type": "string"}))
    async def elicit(context, params):
        said = await context.session.elicit_form("Well?", fields(**properties), context.request_id)
        return f"Elicitation completed: action={said.action}, content={json.dumps(said.content)}"


TITLED = [{"const": "a", "title": "A"}, {"const": "b", "title": "B"}]
PLAIN = {"type": "string", "enum": ["option1", "option2", "option3"]}
eliciting("test_elicitation", username={"type": "string"}, email={"type": "string"})
eliciting(
    "test_elicitation_sep1034_defaults",
    name={"type": "string", "default": "John Doe"},
    age={"type": "integer", "default": 30},
    score={"type": "number", "default": 95.5},
    status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
    verified={"type": "boolean", "default": True},
)
eliciting(
    "test_elicitation_sep1330_enums",
    untitledSingle=PLAIN,
    titledSingle={"type": "string", "oneOf": TITLED},
    legacyEnum=PLAIN | {"enumNames": ["One", "Two", "Three"]},
    untitledMulti={"type": "array", "items": PLAIN},
    titledMulti={"type": "array", "items": {"anyOf": TITLED}},
)


@tool("test_missing_capability")
async def needs_sampling(context, params):
    raise MCPError(-32021, "It needs sampling.", {"requiredCapabilities": {"sampling": {}}})


def announcing(name, event):
    @tool(name)
    async def announce(context, params):
        await bus.publish(event)
        return "Changed"


announcing("test_trigger_tool_change", ToolsListChanged())
announcing("test_trigger_prompt_change", PromptsListChanged())

FORM = {
    "method": "elicitation/create",
    "params": {"message": "Your name?", "requestedSchema": fields(name={"type": "string"})},
}
SAMPLE = {
    "method": "sampling/createMessage",
    "params": {"messages": [{"role": "user", "content": text("Hello?")}], "maxTokens": 50},
}
ROOTS = {"method": "roots/list", "params": {}}


def asking(name, *rounds, keeps_state=False):
    """A tool that asks for each round's inputs in turn."""
    states = [f"round-{number}" if keeps_state else None for number in range(len(rounds))]

    @tool(name)
    async def ask(context, params):
        if params.request_state not in (None, *states):
            raise MCPError(-32602, "That state is not one of this server's.")
        number = states.index(params.request_state) if params.request_state else 0
        number += rounds[number].keys() <= (params.input_responses or {}).keys()
        if number == len(rounds):
            return "Hello, Alice! state-ok"
        return types.InputRequiredResult.model_validate(
            {"inputRequests": rounds[number], "requestState": states[number]}
        )


ASKS = "test_input_required_result_"
asking("test_streaming_elicitation", {"user_name": FORM})
asking(f"{ASKS}elicitation", {"user_name": FORM})
asking(f"{ASKS}sampling", {"capital_question": SAMPLE})
asking(f"{ASKS}capabilities", {"greeting": SAMPLE})
asking(f"{ASKS}list_roots", {"client_roots": ROOTS})
asking(f"{ASKS}request_state", {"confirm": FORM}, keeps_state=True)
asking(f"{ASKS}tampered_state", {"confirm": FORM}, keeps_state=True)
asking(f"{ASKS}multi_round", {"step1": FORM}, {"step2": FORM}, keeps_state=True)
asking(
    f"{ASKS}multiple_inputs",
    {"user_name": FORM, "greeting": SAMPLE, "client_roots": ROOTS},
    keeps_state=True,
)


async def list_tools(context, params):
    listed = [{"name": n, "description": n, "inputSchema": s} for n, (_, s) in tools.items()]
    return types.ListToolsResult.model_validate({"tools": listed})


async def call_tool(context, params):
    if params.name not in tools:
        raise MCPError(-32602, f"There is no tool {params.name}.")
    said = await tools[params.name][0](context, params)
    said = {"content": [text(said)]} if isinstance(said, str) else said
    return types.CallToolResult.model_validate(said) if isinstance(said, dict) else said


async def read_resource(context, params):
    uri = str(params.uri)
    if uri == "test://static-binary":
        content = {"mimeType": "image/png", "blob": BYTES}
    elif uri == "test://static-text" or uri.startswith("test://template/"):
        content = {"mimeType": "text/plain", "text": f"The content of {uri}"}
    else:
        raise MCPError(-32602, "Resource not found", {"uri": uri})
    return types.ReadResourceResult.model_validate({"contents": [{"uri": uri, **content}]})


async def get_prompt(context, params):
    if params.name == f"{ASKS}prompt" and not params.input_responses:
        return types.InputRequiredResult.model_validate({"inputRequests": {"user_context": FORM}})
    content = {
        "test_prompt_with_image": IMAGE,
        "test_prompt_with_embedded_resource": embedded("test://example-resource"),
    }.get(params.name, text(f"A prompt, with {params.arguments}"))
    return types.GetPromptResult.model_validate(
        {"messages": [{"role": "user", "content": content}]}
    )


def always(kind, **members):
    async def answer(context, params):
        return kind.model_validate(members)

    return answer


server = Server(
    "conformance",
    version="1",
    on_list_tools=list_tools,
    on_call_tool=call_tool,
    on_read_resource=read_resource,
    on_get_prompt=get_prompt,
    on_list_resources=always(
        types.ListResourcesResult,
        resources=[{"uri": "test://static-text", "name": "text", "description": "Some text"}],
    ),
    on_list_resource_templates=always(types.ListResourceTemplatesResult, resourceTemplates=[]),
    on_list_prompts=always(
        types.ListPromptsResult, prompts=[{"name": "test_simple_prompt", "description": "Simple"}]
    ),
    on_completion=always(types.CompleteResult, completion={"values": ["paris"]}),
    on_subscribe_resource=always(types.EmptyResult),
    on_unsubscribe_resource=always(types.EmptyResult),
    on_set_logging_level=always(types.EmptyResult),
    on_subscriptions_listen=ListenHandler(bus),
)


async def serve_stdio(connection):
    files = (anyio.wrap_file(connection.makefile(mode, encoding="utf-8")) for mode in "rw")
    async with stdio_server(*files) as streams:
        await server.run(*streams, server.create_initialization_options())


def accept(listener):
    while connection := listener.accept()[0]:
        threading.Thread(target=anyio.run, args=(serve_stdio, connection), daemon=True).start()


def listen():
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


if __name__ == "__main__":
    lines, http = listen(), listen()
    threading.Thread(target=accept, args=(lines,), daemon=True).start()
    print(f"{lines.getsockname()[1]} http://127.0.0.1:{http.getsockname()[1]}/mcp", flush=True)
    config = uvicorn.Config(
        server.streamable_http_app(), log_level="critical", timeout_graceful_shutdown=1
    )
    uvicorn.Server(config).run([http])
