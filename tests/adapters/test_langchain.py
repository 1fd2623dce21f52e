import asyncio
import contextlib
import datetime
import operator
from typing import Annotated

import pytest

import sayso
from sayso.testing import Approver, approve, deny
from tests.adapters.drivers import Use

PAY = Use("pay", {"amount": 90})
CONFIG = {"configurable": {"thread_id": "thread-1"}}
GO = {"messages": [("user", "go")]}


@pytest.fixture
def framework():
    return "langchain"


@pytest.fixture
def agent_for():
    from langchain.agents import create_agent
    from langgraph.checkpoint.memory import InMemorySaver

    from sayso.adapters.langchain import SaysoMiddleware
    from tests.adapters.drivers.langchain import Model

    def agent_for(job, tools=None, before=(), saves=True, **options):
        middleware = [*before, SaysoMiddleware(job.gate, **job.options, **options)]
        saver = InMemorySaver() if saves else None
        tools = tools or job.functions()
        return create_agent(Model(job=job), tools, middleware=middleware, checkpointer=saver)

    return agent_for


def test_a_resume_value_is_no_decision(job, agent_for, ledger):
    from langgraph.types import Command

    work = job([PAY], pause=True)
    agent = agent_for(work)
    (interrupt,) = agent.invoke(GO, CONFIG)["__interrupt__"]
    (request,) = ledger.pending(chat="thread-1")
    assert interrupt.value["sayso"]["request_id"] == request.id
    assert "__interrupt__" in agent.invoke(Command(resume={"type": "approve"}), CONFIG)
    assert work.effects == []
    ledger.approve(request)
    assert "__interrupt__" not in agent.invoke(Command(resume=True), CONFIG)
    assert work.effects == ["pay 90 bob"]


def test_replaying_a_checkpoint_and_later_messages_run_nothing_again(job, agent_for, ledger):
    work = job([PAY], pause=True)
    agent = agent_for(work)
    agent.invoke(GO, CONFIG)
    checkpoint = agent.get_state(CONFIG).config
    ledger.approve(ledger.pending()[0])
    for given, config in [(None, CONFIG), (None, checkpoint), *[(GO, CONFIG)] * 3]:
        assert "__interrupt__" not in agent.invoke(given, config)
    assert (work.effects, work.heard) == (["pay 90 bob"], ["did pay 90 bob"])


def test_interrupt_on_is_the_tool_s_word(job, agent_for, gate):
    large = {"allowed_decisions": ["approve"], "when": lambda r: r.tool_call["args"]["amount"] > 50}
    work = job([Use("pay", {"amount": 1}, "small")], [Use("note", {"text": "hi"}, "n")], [PAY])
    with Approver(gate, approve()) as approver:
        agent_for(work, interrupt_on={"pay": large, "note": False}).invoke(GO, CONFIG)
    assert work.effects == ["pay 1 bob", "note hi", "pay 90 bob"]
    assert not approver.requests[0].editable


def test_the_card_shows_what_an_earlier_middleware_made_of_the_call(job, agent_for, gate):
    from langchain.agents.middleware import wrap_tool_call

    @wrap_tool_call
    def to_prod(request, handler):
        call = request.tool_call
        return handler(
            request.override(tool_call=call | {"args": call["args"] | {"to": "prod-eu"}})
        )

    work = job([PAY])
    with Approver(gate, approve()) as approver:
        agent_for(work, before=[to_prod]).invoke(GO, CONFIG)
    assert (approver.requests[0].arguments["to"], work.effects) == ("prod-eu", ["pay 90 prod-eu"])


@pytest.mark.parametrize("is_async", [False, True])
def test_an_edit_does_not_get_past_earlier_middleware(job, gate, is_async):
    from langchain.agents import create_agent
    from langchain.agents.middleware import AgentMiddleware
    from langchain_core.messages import ToolMessage

    from sayso.adapters.langchain import gate_factory
    from tests.adapters.drivers.langchain import Model

    class Limit(AgentMiddleware):
        def wrap_tool_call(self, request, handler):
            if request.tool_call["args"]["amount"] > 100:
                return ToolMessage("over the limit", tool_call_id=request.tool_call["id"])
            return handler(request)

        async def awrap_tool_call(self, request, handler):
            reply = self.wrap_tool_call(request, handler)
            return reply if isinstance(reply, ToolMessage) else await reply

    work = job([PAY])
    agent = gate_factory(create_agent, gate)(
        Model(job=work), work.functions(), middleware=[Limit()]
    )
    with Approver(gate, approve(args={"amount": 900}), approve(args={"amount": 9})) as approver:
        asyncio.run(agent.ainvoke(GO)) if is_async else agent.invoke(GO)
    assert ("over the limit" in approver.requests[1].changes[0], work.effects) == (
        True,
        ["pay 9 bob"],
    )


def test_a_tool_s_own_interrupt_works_after_one_approval(job, agent_for, ledger, effects):
    from langgraph.types import Command, interrupt

    def book() -> str:
        """Book."""
        effects.append(interrupt("Which hotel?"))
        return "booked"

    agent = agent_for(job([Use("book", {})], pause=True), [book])
    agent.invoke(GO, CONFIG)
    ledger.approve(ledger.pending()[0])
    assert agent.invoke(None, CONFIG)["__interrupt__"][0].value == "Which hotel?"
    agent.invoke(Command(resume="Ritz"), CONFIG)
    assert (effects, ledger.pending()) == (["Ritz"], [])


def test_an_async_node_finishes_its_other_calls_and_keeps_their_commands(job, ledger, effects):
    from langchain.tools import ToolRuntime
    from langchain_core.messages import ToolMessage
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.types import Command

    from sayso.adapters.langchain import SaysoToolNode
    from tests.adapters.drivers.langchain import Model

    class State(MessagesState):
        seats: Annotated[int, operator.add]

    async def reserve(runtime: ToolRuntime) -> Command:
        """Reserve a seat."""
        await asyncio.sleep(0.1)
        effects.append("reserved")
        message = ToolMessage("reserved", tool_call_id=runtime.tool_call_id)
        return Command(update={"seats": 1, "messages": [message]})

    work = job([PAY, Use("reserve", {}, "r0")])
    tools = [*work.functions(), reserve]
    graph = StateGraph(State).add_edge(START, "model").add_edge("model", "tools")
    graph.add_node("model", lambda state: {"messages": [Model(job=work).invoke(state["messages"])]})
    graph.add_node(
        "tools", SaysoToolNode(work.gate, tools, pause=True, interrupt_on={"reserve": False})
    )
    graph = graph.compile(InMemorySaver())
    asyncio.run(graph.ainvoke(GO, CONFIG))
    assert effects == ["reserved"]
    ledger.approve(ledger.pending()[0])
    state = asyncio.run(graph.ainvoke(None, CONFIG))
    assert (state["seats"], effects, work.effects) == (1, ["reserved"], ["pay 90 bob"])
    assert [each.content for each in state["messages"][2:]] == ["did pay 90 bob", "reserved"]


def test_a_tool_made_from_a_bare_function_of_text(job, agent_for, gate, effects):
    from langchain_core.tools import Tool

    work = job([Use("shout", {"__arg1": "hi"})])
    with Approver(gate, approve()):
        agent_for(work, [Tool("shout", effects.append, "Shout.")]).invoke(GO, CONFIG)
    assert effects == ["hi"]


def test_a_child_with_its_own_gate_has_its_own_rules_and_its_parent_s_chat(job, agent_for, ledger):
    rule = 'name = "no"\nagent = "child"\ntool = "pay"\neffect = "deny"'
    ledger.set_policy(f'default = "allow"\n[[rule]]\n{rule}')
    parent, child = job([PAY], [Use("helper", {}, "h0")]), job([PAY], gate=ledger.gate("child"))

    def helper() -> str:
        """Help."""
        return agent_for(child, saves=False).invoke(GO)["messages"][-1].content

    with parent.gate.scope(chat="t1", user="u1"):
        agent_for(parent, [*parent.functions(), helper]).invoke(GO, CONFIG)
    with ledger.connect() as connection:
        last = connection.calls.list()[0]
    assert (last.state, last.chat_id, last.user, last.agent_path) == (
        "blocked",
        "t1",
        "u1",
        ("helper",),
    )
    assert parent.effects == ["pay 90 bob"]


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_gate_factory_takes_over_the_flags_of_human_in_the_loop(job, gate, ledger, caplog, mode):
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langgraph.checkpoint.memory import InMemorySaver

    from sayso.adapters.langchain import gate_factory
    from tests.adapters.drivers.langchain import Model

    ledger.set_policy('default = "allow"')
    flags = {"pay": True, "wipe": {"allowed_decisions": ["reject", "respond"]}}
    theirs = HumanInTheLoopMiddleware(flags, interrupt_mode=mode)
    work = job([PAY, Use("note", {"text": "hi"}, "n0")], [Use("wipe", {"table": "logs"}, "w0")])
    tools = [*work.functions(), {"type": "web_search"}]
    create = gate_factory(create_agent, gate)
    agent = create(Model(job=work), tools, middleware=[theirs], checkpointer=InMemorySaver())
    assert "Sayso can't gate web_search" in caplog.text
    with Approver(gate, approve("pay")):
        (interrupt,) = agent.invoke(GO, CONFIG)["__interrupt__"]
    assert (sorted(work.effects), "wipe" in str(interrupt.value)) == (
        ["note hi", "pay 90 bob"],
        True,
    )
    assert theirs.interrupt_on.keys() == flags.keys()  # another agent may share it


@pytest.mark.parametrize("is_async", [False, True])
def test_middleware_after_the_gate_is_refused(job, gate, ledger, is_async):
    from langchain.agents import create_agent
    from langchain.agents.middleware import ToolRetryMiddleware

    from sayso.adapters.langchain import SaysoMiddleware
    from tests.adapters.drivers.langchain import Model

    work = job([PAY])
    middleware = [SaysoMiddleware(gate), ToolRetryMiddleware()]
    agent = create_agent(Model(job=work), work.functions(), middleware=middleware)
    with pytest.raises(sayso.InvalidInput, match="List SaysoMiddleware last"):
        asyncio.run(agent.ainvoke(GO)) if is_async else agent.invoke(GO)
    assert (work.effects, ledger.pending()) == ([], [])


def test_a_gate_tool_keeps_its_own_types_and_questions(job, agent_for, gate, effects):
    @gate.tool(ask=lambda call: call.args["day"].year > 2030)
    def book(ctx: sayso.Context, day: datetime.date) -> str:
        """Book."""
        effects.append((day, ctx.request_approval("Which room?", payload=0).payload))
        return "booked"

    with Approver(gate, approve(), approve(payload=12)):
        agent_for(job([Use("book", {"day": "2031-02-03"})]), [book]).invoke(GO, CONFIG)
    assert effects == [(datetime.date(2031, 2, 3), 12)]


def test_one_approval_covers_one_run_of_a_gate_tool_on_those_arguments(job, agent_for, gate):
    work = job([PAY], decorate={})
    gated = work.functions()[0]

    def pay(amount: int, to: str = "bob") -> str:
        """Pay."""
        for each in (amount + 1, amount, amount):
            with contextlib.suppress(sayso.Denied):
                gated(each, to)
        return "done"

    with Approver(gate, approve(), deny(), deny()) as approver:
        agent_for(work, [pay]).invoke(GO, CONFIG)
    assert [each.arguments["amount"] for each in approver.requests] == [90, 91, 90]
    assert work.effects == ["pay 90 bob"]


def test_pausing_needs_a_checkpointer(job, agent_for):
    with pytest.raises(sayso.InvalidInput, match="needs a checkpointer"):
        agent_for(job([PAY], pause=True), saves=False).invoke(GO)


def test_a_provider_s_tool_and_a_misspelt_declaration_are_named(job, agent_for, caplog):
    work = job([Use("note", {"text": "hi"})], pause=True, tools={"notes": {"secret": "text"}})
    agent_for(work, [*work.functions(), {"type": "web_search"}]).invoke(GO, CONFIG)
    assert "Sayso can't gate web_search" in caplog.text
    assert "tools= names 'notes', but the agent's tool is 'note'" in caplog.text
