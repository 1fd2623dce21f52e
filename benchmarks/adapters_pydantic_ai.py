from adapters_base import Base
from pydantic_ai import Agent, DeferredToolRequests, Tool
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.toolsets import WrapperToolset

from sayso.adapters.pydantic_ai import SaysoCapability, resume_results


def scripted(arguments, turns):
    async def respond(messages, _):
        done = len(messages) // 2
        return ModelResponse([ToolCallPart("pay", arguments) if done < turns else TextPart("ok")])

    return FunctionModel(respond)


class Empty(AbstractCapability):
    def get_wrapper_toolset(self, toolset):
        return WrapperToolset(toolset)

    async def before_model_request(self, ctx, request_context):
        return request_context


class Bench(Base):
    def allowed(self, tool, gate, arguments):
        capabilities = [SaysoCapability(gate)] if gate else []
        agent = Agent(
            scripted(arguments, self.TURNS), name="main", tools=[tool], capabilities=capabilities
        )
        return lambda: agent.run("go")

    def with_empty_hooks(self, tool, arguments):
        model = scripted(arguments, self.TURNS)
        agent = Agent(model, name="main", tools=[tool], capabilities=[Empty()])
        return lambda: agent.run("go")

    def held(self, tool, gate, arguments, approve):
        agent = Agent(
            scripted(arguments, 1),
            name="main",
            tools=[Tool(tool, requires_approval=True)],
            output_type=[str, DeferredToolRequests],
            capabilities=[SaysoCapability(gate, pause=True)] if gate else [],
        )

        async def cycle():
            paused = await agent.run("go")
            saved, asked = self.through_disk(paused.all_messages_json()), paused.output
            approve()
            results = resume_results(asked) if gate else asked.build_results(approve_all=True)
            history = ModelMessagesTypeAdapter.validate_json(saved)
            await agent.run(message_history=history, deferred_tool_results=results)

        return cycle
