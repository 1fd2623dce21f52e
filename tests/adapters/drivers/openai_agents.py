import contextlib

from agents import Agent, Runner, RunState, function_tool
from agents.mcp import MCPServerStreamableHttp
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from sayso.adapters.openai_agents import gate_agent, resume_state


def model(job, nested=False):
    def respond(call):
        items = call.input
        results = [item["output"] for item in items if item.get("type") == "function_call_output"]
        turns = {item["id"].split("-")[1] for item in items if item.get("type") == "function_call"}
        uses = job.next_turn(len(turns), results, nested)
        calls = [
            function_call(use.name, use.text, call_id=use.id, item_id=f"fc-{len(turns)}-{use.id}")
            for use in uses
        ]
        calls[:0] = [assistant_message(job.says)] if job.says and uses else []
        return calls or [assistant_message(f"done: {results}")]

    return ScriptedModel([ModelStep.respond(respond)] * 10)


def agent_of(job):
    pay, note, wipe = job.functions()
    tools = [function_tool(pay), function_tool(note), function_tool(wipe, needs_approval=True)]
    tools += [function_tool(each) if callable(each) else each for each in job.more]
    helper = Agent(name="helper", model=model(job, nested=True), tools=tools)
    agent = Agent(name="main", model=model(job), tools=[*tools, helper.as_tool("helper", "Help.")])
    return gate_agent(agent, job.gate, **job.options)


async def run(job, state, resuming, runner=Runner.run):
    agent, file = agent_of(job), state / "state.json"
    saved = await RunState.from_string(agent, file.read_text()) if resuming else None
    async with contextlib.AsyncExitStack() as stack:
        if job.server:
            server = MCPServerStreamableHttp(
                {"url": job.server}, name="bank", client_session_timeout_seconds=60
            )
            agent.mcp_servers = [await stack.enter_async_context(server)]
        result = await runner(agent, await resume_state(saved) if saved else "go")
    if result.interruptions:
        file.write_text(result.to_state().to_string())
    return bool(result.interruptions)
