"""A hand-built graph, run synchronously."""

import asyncio

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph

from sayso.adapters.langchain import SaysoToolNode, tools_condition

from .langchain import CONFIG, FLAGS, GO, Model


def graph_of(job, checkpointer=None, nested=False):
    def helper(input: str) -> str:
        """Help."""
        return graph_of(job, nested=True).invoke(GO)["messages"][-1].content

    model, tools = Model(job=job, nested=nested), [*job.functions(), *job.more, helper]
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", SaysoToolNode(job.gate, tools, interrupt_on=FLAGS, **job.options))
    graph.add_edge(START, "model").add_edge("tools", "model")
    graph.add_conditional_edges("model", tools_condition)
    return graph.compile(checkpointer)


async def run(job, state, resuming):
    def invoke():
        with SqliteSaver.from_conn_string(str(state / "graph.db")) as saver:
            return graph_of(job, saver).invoke(None if resuming else GO, CONFIG)

    return "__interrupt__" in await asyncio.to_thread(invoke)
