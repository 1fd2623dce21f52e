from adapters_base import Base
from agents import Agent, AgentHooks, Model, ModelResponse, Runner, RunState, Usage, function_tool
from agents.testing import assistant_message, function_call

from sayso.adapters.openai_agents import gate_agent, resume_state


class Scripted(Model):
    def __init__(self, arguments, turns):
        self.arguments, self.turns = arguments, turns

    async def get_response(self, system_instructions, input, *_, **__):
        done = sum(item.get("type") == "function_call_output" for item in input)
        call = function_call("pay", self.arguments, call_id=f"c{done}")
        return ModelResponse(
            [call if done < self.turns else assistant_message("ok")], Usage(), None
        )

    def stream_response(self, *_, **__):
        raise NotImplementedError


class Bench(Base):
    def allowed(self, tool, gate, arguments):
        agent = Agent("main", model=Scripted(arguments, self.TURNS), tools=[function_tool(tool)])
        if gate:
            gate_agent(agent, gate)
        return lambda: Runner.run(agent, "go")

    def with_empty_hooks(self, tool, arguments):
        model = Scripted(arguments, self.TURNS)
        agent = Agent("main", model=model, tools=[function_tool(tool)], hooks=AgentHooks())
        return lambda: Runner.run(agent, "go")

    def held(self, tool, gate, arguments, approve):
        tools = [function_tool(tool, needs_approval=True)]
        agent = Agent("main", model=Scripted(arguments, 1), tools=tools)
        if gate:
            gate_agent(agent, gate, pause=True)

        async def cycle():
            saved = self.through_disk(
                (await Runner.run(agent, "go")).to_state().to_string().encode()
            )
            approve()
            state = await RunState.from_string(agent, saved.decode())
            if gate:
                await resume_state(state)
            else:
                state.approve(state.get_interruptions()[0])
            await Runner.run(agent, state)

        return cycle
