import json

from claude_agent_sdk import (
    AgentDefinition,
    ClaudeAgentOptions,
    ResultMessage,
    create_sdk_mcp_server,
    query,
    tool,
)
from pydantic import TypeAdapter

from sayso.adapters.claude import gate_options, resume_prompt
from tests.adapters.messages_endpoint import messages_endpoint

PREFIX = "mcp__app__"
DELEGATION = {"description": "help", "prompt": "you are nested", "subagent_type": "helper"}


def model(job):
    def respond(body):
        messages = body["messages"]
        nested = DELEGATION["prompt"] in json.dumps(messages[0])
        turns = [number for number, each in enumerate(messages) if each["role"] == "assistant"]
        later = messages[turns[0] :] if turns else []
        results = [json.dumps(each["content"]) for each in later if each["role"] != "assistant"]
        uses = job.next_turn(len(turns), results, nested)
        said = [{"type": "text", "text": job.says}] if job.says and uses else []
        return [*said, *map(_block, uses)] or [{"type": "text", "text": f"done: {results}"}]

    return respond


def _block(use):
    name, text = use.name if use.name[0].isupper() else PREFIX + use.name, use.text
    if use.name == "helper":
        name, text = "Agent", json.dumps(DELEGATION)
    return {"type": "tool_use", "id": use.id, "name": name, "input": text}


def _tool(function):
    @tool(function.__name__, function.__doc__, TypeAdapter(function).json_schema())
    async def handler(arguments):
        return {"content": [{"type": "text", "text": function(**arguments)}]}

    return handler


def server_of(job):
    return create_sdk_mcp_server("app", tools=[*map(_tool, [*job.functions(), *job.more])])


async def run(job, state, resuming, **changes):
    session = state / "session"
    options = {
        "tools": ["Agent"],
        "cwd": job.folder,
        "setting_sources": [],
        "settings": json.dumps({"permissions": {"ask": ["mcp__app__wipe"]}}),
        "agents": {"helper": AgentDefinition(description="Helps.", prompt="Help.")},
        "mcp_servers": {
            "app": {"type": "http", "url": job.server} if job.server else server_of(job)
        },
        "resume": session.read_text() if resuming else None,
    }
    gated = gate_options(ClaudeAgentOptions(**options | changes), job.gate, **job.options)
    with messages_endpoint(model(job), state):
        async for message in query(prompt=resume_prompt() if resuming else "go", options=gated):
            if isinstance(message, ResultMessage):
                result = message
    session.write_text(result.session_id)
    return result.stop_reason == "tool_deferred"
