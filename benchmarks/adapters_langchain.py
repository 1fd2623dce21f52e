import uuid

from adapters_base import Base
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command

from sayso.adapters.langchain import SaysoMiddleware

GO = {"messages": [("user", "go")]}


class Scripted(BaseChatModel):
    arguments: dict
    turns: int
    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        done = len(messages) // 2
        calls = [{"name": "pay", "args": self.arguments, "id": f"c{done}"}][: done < self.turns]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("ok", tool_calls=calls))])

    async def _agenerate(self, messages, *_, **__):
        return self._generate(messages)


class Empty(AgentMiddleware):
    async def awrap_tool_call(self, request, handler):
        return await handler(request)

    def awrap_model_call(self, request, handler):
        return handler(request)


class Bench(Base):
    async def __aenter__(self):
        saver = AsyncSqliteSaver.from_conn_string(str(self.folder / "graph.db"))
        self.saver = await self.enter_async_context(saver)
        return self

    def allowed(self, tool, gate, arguments):
        model = Scripted(arguments=arguments, turns=self.TURNS)
        agent = create_agent(model, [tool], middleware=[SaysoMiddleware(gate)] if gate else [])
        return lambda: agent.ainvoke(GO)

    def with_empty_hooks(self, tool, arguments):
        model = Scripted(arguments=arguments, turns=self.TURNS)
        agent = create_agent(model, [tool], middleware=[Empty()])
        return lambda: agent.ainvoke(GO)

    def held(self, tool, gate, arguments, approve):
        middleware = (
            SaysoMiddleware(gate, pause=True) if gate else HumanInTheLoopMiddleware({"pay": True})
        )
        model = Scripted(arguments=arguments, turns=1)
        agent = create_agent(model, [tool], middleware=[middleware], checkpointer=self.saver)
        answer = None if gate else Command(resume={"decisions": [{"type": "approve"}]})

        async def cycle():
            config = {"configurable": {"thread_id": uuid.uuid4().hex}}
            await agent.ainvoke(GO, config)
            approve()
            await agent.ainvoke(answer, config)

        return cycle
