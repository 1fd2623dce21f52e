from pydantic import TypeAdapter
from pydantic_ai import Agent, DeferredToolRequests, Tool
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from sayso.adapters.pydantic_ai import SaysoCapability, resume_results

REQUESTS = TypeAdapter(DeferredToolRequests)


def model(job, nested=False):
    async def respond(messages, _):
        parts = [part for message in messages for part in message.parts]
        results = [p.content for p in parts if p.part_kind in ("tool-return", "retry-prompt")]
        uses = job.next_turn(sum(m.kind == "response" for m in messages), results, nested)
        calls = [ToolCallPart(use.name, use.text, use.id) for use in uses]
        calls[:0] = [TextPart(job.says)] if job.says and uses else []
        return ModelResponse(calls or [TextPart(f"done: {results}")])

    async def stream(messages, _):
        for number, part in enumerate((await respond(messages, _)).parts):
            if isinstance(part, TextPart):
                yield part.content
            else:
                yield {
                    number: DeltaToolCall(part.tool_name, part.args, tool_call_id=part.tool_call_id)
                }

    return FunctionModel(respond, stream_function=stream)


def agent_of(job, nested=False):
    async def helper(input: str) -> str:
        return (await agent_of(job, nested=True).run(input)).output

    pay, note, wipe = job.functions()
    tools = dict(job.tools or {})
    tools["helper"] = {"resumable": True, **tools.get("helper", {})}
    toolsets = []
    if job.server:
        from pydantic_ai.mcp import MCPToolset

        toolsets.append(MCPToolset(job.server, id="bank", init_timeout=60))
    return Agent(
        model(job, nested),
        name="helper" if nested else "main",
        tools=[pay, note, Tool(wipe, requires_approval=True), *job.more, helper],
        toolsets=toolsets,
        output_type=[str, DeferredToolRequests],
        capabilities=[SaysoCapability(job.gate, pause=job.pause, tools=tools)],
    )


async def run(job, state, resuming):
    agent, history, held = agent_of(job), state / "history.json", state / "requests.json"
    if resuming:
        result = await agent.run(
            message_history=ModelMessagesTypeAdapter.validate_json(history.read_bytes()),
            deferred_tool_results=resume_results(REQUESTS.validate_json(held.read_bytes())),
        )
    else:
        result = await agent.run("go")
    if paused := isinstance(result.output, DeferredToolRequests):
        history.write_bytes(result.all_messages_json())
        held.write_bytes(REQUESTS.dump_json(result.output))
    return paused
