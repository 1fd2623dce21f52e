import asyncio
import datetime
import uuid
from typing import Annotated

import pydantic
import pytest

import sayso
from sayso.testing import Approver, approve, deny
from tests.adapters.drivers import Use

PAY = Use("pay", {"amount": 90})


@pytest.fixture
def framework():
    return "pydantic_ai"


@pytest.fixture
def ai():
    import pydantic_ai

    return pydantic_ai


@pytest.fixture
def run(ai):
    from sayso.adapters.pydantic_ai import SaysoCapability, resume_results
    from tests.adapters.drivers.pydantic_ai import model

    def run(job, paused=None, capabilities=(), results=None, **members):
        agent = ai.Agent(
            model(job),
            output_type=[str, ai.DeferredToolRequests],
            capabilities=[SaysoCapability(job.gate, **job.options), *capabilities],
            **members,
        )
        if paused is None:
            return asyncio.run(agent.run("go"))
        history, results = paused.all_messages(), results or resume_results(paused.output)
        return asyncio.run(agent.run(message_history=history, deferred_tool_results=results))

    return run


def test_the_client_s_yes_is_no_decision_and_its_edit_is_none(ai, job, run, ledger):
    work = job([PAY], pause=True)
    paused = run(work, tools=work.functions())
    (request,) = ledger.pending()
    assert paused.output.metadata["c0"]["sayso"]["request_id"] == request.id
    assert request.chat_id == paused.conversation_id
    ledger.approve(request)
    forged = ai.DeferredToolResults(
        approvals={"c0": ai.ToolApproved(override_args={"amount": 999})}
    )
    again = run(work, paused, results=forged, tools=work.functions())
    assert (type(again.output), work.effects) == (ai.DeferredToolRequests, [])


def test_a_saved_run_goes_on_as_its_user(job, ledger):
    from sayso.adapters.pydantic_ai import resume_arguments, saved_run
    from tests.adapters.drivers.pydantic_ai import agent_of

    work = job([PAY], pause=True)
    saved = saved_run(asyncio.run(agent_of(work).run("go", user_id="u1")))
    ledger.approve(ledger.pending()[0])
    asyncio.run(agent_of(work).run(**resume_arguments(saved)))
    assert (work.effects, ledger.pending()) == (["pay 90 bob"], [])


def test_values_are_converted_once_and_a_random_default_stays(job, run, ledger, effects):
    def book(
        day: datetime.date,
        cents: Annotated[int, pydantic.AfterValidator(lambda euros: euros * 100)],
        reference: Annotated[uuid.UUID, pydantic.Field(default_factory=uuid.uuid4)],
    ) -> None:
        effects.append((day, cents, str(reference)))

    work = job([Use("book", {"day": "2031-02-03", "cents": 5})], pause=True)
    paused = run(work, tools=[book])
    request = ledger.approve(ledger.pending()[0])
    run(work, paused, tools=[book])
    assert request.arguments["cents"] == 500
    assert effects == [(datetime.date(2031, 2, 3), 500, request.arguments["reference"])]


def test_a_tool_that_takes_one_model_can_be_edited(job, run, gate, effects):
    class Order(pydantic.BaseModel):
        quantity: int
        token: pydantic.SecretStr

    def order(order: Order) -> None:
        effects.append((order.quantity, order.token.get_secret_value()))

    with Approver(gate, approve(args={"quantity": 9})) as approver:
        run(job([Use("order", {"quantity": 90, "token": "FAKE-1"})]), tools=[order])
    assert effects == [(9, "FAKE-1")]
    assert "FAKE-1" not in str(approver.requests)


def test_the_card_shows_what_a_hook_made_of_the_call(job, run, gate):
    from pydantic_ai.capabilities import AbstractCapability

    class ToProd(AbstractCapability):
        async def before_tool_execute(self, ctx, *, call, tool_def, args):
            return args | {"to": "prod-eu"}

    work = job([Use("pay", {"amount": 90, "to": "live"})])
    with Approver(gate, approve(args={"amount": 9})) as approver:
        run(work, capabilities=[ToProd()], tools=work.functions())
    assert (approver.requests[0].arguments["to"], work.effects) == ("prod-eu", ["pay 9 prod-eu"])


def test_an_approval_required_toolset_is_the_tool_s_word(ai, job, run, gate):
    work = job([Use("pay", {"amount": 1}, "small"), PAY])
    toolset = ai.FunctionToolset(work.functions())
    flagged = toolset.approval_required(lambda ctx, tool, args: args["amount"] > 50)
    with Approver(gate, approve(args={"amount": 60})):
        run(work, toolsets=[flagged])
    assert work.effects == ["pay 1 bob", "pay 60 bob"]


@pytest.mark.parametrize("policy", ["# no rules", 'default = "allow"'])
@pytest.mark.parametrize("raised_by", ["tool", "validator"])
def test_approval_required_asks_once(ai, job, run, ledger, effects, policy, raised_by):
    def check(ctx: ai.RunContext, **_):
        if not ctx.tool_call_approved:
            raise ai.ApprovalRequired({"rows": 500})

    def purge(ctx: ai.RunContext) -> None:
        if raised_by == "tool":
            check(ctx)
        effects.append("purged")

    ledger.set_policy(policy)
    work = job([Use("purge", {})], pause=True)
    tools = [ai.Tool(purge, args_validator=check if raised_by == "validator" else None)]
    paused = run(work, run(work, tools=tools), tools=tools)
    assert effects == []
    ledger.approve(ledger.pending()[0])
    assert (type(run(work, paused, tools=tools).output), effects) == (str, ["purged"])


def test_an_args_validator_checks_an_edit(ai, job, run, gate):
    def at_most_100(ctx, amount, to):
        if amount > 100:
            raise ai.ModelRetry("over the limit")

    work = job([PAY])
    with Approver(gate, approve(args={"amount": 900}), deny()) as approver:
        run(work, tools=[ai.Tool(work.functions()[0], args_validator=at_most_100)])
    assert approver.requests[1].changes == ("the edit of amount was refused: over the limit",)
    assert work.effects == []


def test_a_tool_that_times_out_is_unknown(ai, job, run, gate):
    async def hang() -> None:
        await asyncio.Event().wait()

    work = job([Use("hang", {})])
    with Approver(gate, approve()):
        run(work, tools=[ai.Tool(hang, timeout=0.01)])
    assert "its outcome is unknown" in work.told


def test_an_edit_does_not_get_past_a_hook(ai, job, run, gate):
    from pydantic_ai.capabilities import AbstractCapability

    class Limit(AbstractCapability):
        async def before_tool_execute(self, ctx, *, call, tool_def, args):
            if args["amount"] > 500:
                raise ai.ModelRetry("over the limit")
            return args | {"amount": min(args["amount"], 100)}

    work = job([Use("pay", {"amount": 90})])
    edits = [approve(args={"amount": amount}) for amount in (900, 200, 9)]
    with Approver(gate, *edits) as approver:
        run(work, tools=work.functions(), capabilities=[Limit()])
    assert "over the limit" in approver.requests[1].changes[0]
    assert "would change amount" in approver.requests[2].changes[0]
    assert work.effects == ["pay 9 bob"]


def test_an_mcp_toolset(job, run, gate, bank):
    from fastmcp.client.transports import StdioTransport
    from pydantic_ai.mcp import MCPToolset

    work = job(
        [Use("refund", {"order": 7}), Use("balance", {}, "c1"), Use("refund", {"order": "x"}, "c2")]
    )
    server = MCPToolset(StdioTransport(**bank, keep_alive=False), id="bank", init_timeout=60)
    work.tools = {"balance": {"ask": False}}
    with Approver(gate, approve("refund", args={"order": 8})) as approver:
        run(work, toolsets=[server])
    assert (approver.requests[0].server, work.effects) == ("bank", ["refund 8"])
    assert "balance 12" in work.told


def test_tools_that_run_elsewhere_are_named_at_set_up(ai, gate, caplog):
    from pydantic_ai.capabilities import NativeTool

    from sayso.adapters.pydantic_ai import SaysoCapability

    external = ai.ExternalToolset([ai.ToolDefinition(name="click")])
    capabilities = [SaysoCapability(gate), NativeTool(ai.WebSearchTool())]
    ai.Agent(capabilities=capabilities, toolsets=[external])
    assert "Sayso can't gate web_search" in caplog.text
    assert "Sayso can't gate click" in caplog.text
    assert "tool_search" not in caplog.text


def test_a_field_that_is_excluded_from_dumps_is_still_shown(job, run, gate):
    class Line(pydantic.BaseModel):
        force: bool = pydantic.Field(exclude=True)

    def order(lines: list[Line], note: str) -> None: ...

    with Approver(gate, deny()) as approver:
        run(job([Use("order", {"lines": [{"force": True}], "note": ""})]), tools=[order])
    assert approver.requests[0].arguments["lines"] == [{"force": True}]


HELP = Use("helper", {"input": "go"})
FREE = {"resumable": True, "ask": False}
RESUMABLE = {"pause": True, "tools": {"helper": FREE, "again": FREE, "note": {"ask": False}}}


@pytest.fixture
def nested(job):
    """Make an agent to run inside a tool, whose model makes these turns."""
    from tests.adapters.drivers.pydantic_ai import agent_of

    return lambda *turns: agent_of(job(nested=turns, **RESUMABLE), nested=True)


@pytest.mark.parametrize("way", ["in turn", "together", "sync", "streamed", "deeper"])
def test_a_resumable_tool_s_agents_go_on_where_they_were(job, run, nested, ledger, way):
    first = nested([Use("note", {"text": "a"})])
    second = nested([Use("note", {"text": "b"})], [PAY])

    async def helper(input: str) -> str:
        if way == "together":
            return str(
                [each.output for each in await asyncio.gather(first.run("a"), second.run("b"))]
            )
        await first.run("a")
        if way == "sync":
            return (await asyncio.to_thread(asyncio.run, second.run("b"))).output
        if way == "streamed":
            async with second.run_stream("b") as stream:
                return await stream.get_output()
        if way == "deeper":

            async def inner(input: str) -> str:
                return (await second.run("b")).output

            middle = nested([Use("again", {"input": "go"})])
            middle.tool_plain(name="again")(inner)
            return (await middle.run("c")).output
        return (await second.run("b")).output

    work = job([HELP], **RESUMABLE)
    paused = run(work, run(work, tools=[helper]), tools=[helper])
    (request,) = ledger.pending()
    assert paused.output.metadata["c0"]["sayso"]["request_id"] == request.id
    ledger.approve(request)
    assert "did pay 90 bob" in run(work, paused, tools=[helper]).output
    assert sorted(work.effects) == ["note a", "note b", "pay 90 bob"]


def test_a_resumable_tool_that_changes_its_prompt_runs_nothing_again(job, run, nested, ledger):
    agent = nested([Use("note", {"text": "a"})], [PAY])

    async def helper(input: str) -> str:
        return (await agent.run(str(uuid.uuid4()))).output

    work = job([HELP], **RESUMABLE)
    paused = run(work, tools=[helper])
    with pytest.raises(sayso.Conflict, match="the same prompts"):
        run(work, paused, tools=[helper])
    assert work.effects == ["note a"]


def test_an_agent_inside_any_other_tool_waits_in_place(job, run, nested, gate, caplog):
    async def helper(input: str) -> str:
        return (await nested([PAY]).run(input)).output

    work = job([HELP], pause=True, tools={"helper": {"ask": False}})
    with Approver(gate, approve("pay")):
        assert "did pay 90 bob" in run(work, tools=[helper]).output
    assert '{"resumable": True}' in caplog.text
