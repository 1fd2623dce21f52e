from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.messages.tool import default_tool_parser
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from sayso.adapters.langchain import SaysoMiddleware

CONFIG = {"configurable": {"thread_id": "thread-1"}}
GO = {"messages": [("user", "go")]}
FLAGS = {"wipe": True}


class Model(BaseChatModel):
    job: Any
    nested: bool = False
    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        results = [message.content for message in messages if message.type == "tool"]
        uses = self.job.next_turn(sum(m.type == "ai" for m in messages), results, self.nested)
        raw = [{"id": u.id, "function": {"name": u.name, "arguments": u.text}} for u in uses]
        calls, invalid = default_tool_parser(raw)
        text = self.job.says if uses else f"done: {results}"
        message = AIMessage(text, tool_calls=calls, invalid_tool_calls=invalid)
        return ChatResult(generations=[ChatGeneration(message=message)])


def agent_of(job, checkpointer=None, nested=False):
    async def helper(input: str) -> str:
        """Help."""
        return (await agent_of(job, nested=True).ainvoke(GO))["messages"][-1].content

    return create_agent(
        Model(job=job, nested=nested),
        [*job.functions(), *job.more, helper],
        name="helper" if nested else "main",
        middleware=[SaysoMiddleware(job.gate, interrupt_on=FLAGS, **job.options)],
        checkpointer=checkpointer,
    )


async def run(job, state, resuming):
    if job.server:
        from fastmcp import Client
        from langchain_core._api import suppress_langchain_beta_warning

        with suppress_langchain_beta_warning():
            from langchain.mcp import as_langchain_tool

        async with Client(job.server) as client:
            job.more = [await as_langchain_tool(each, client) for each in await client.list_tools()]
    async with AsyncSqliteSaver.from_conn_string(str(state / "graph.db")) as saver:
        return "__interrupt__" in await agent_of(job, saver).ainvoke(
            None if resuming else GO, CONFIG
        )
