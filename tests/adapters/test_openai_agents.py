import asyncio
import contextlib
import json
from types import SimpleNamespace

import pytest

import sayso
from sayso.testing import Approver, approve, deny
from tests.adapters.drivers import Use
from tests.support import soon

PAY = Use("pay", {"amount": 90})


@pytest.fixture
def framework():
    return "openai_agents"


@pytest.fixture
def sdk():
    import agents
    import agents.mcp
    import agents.realtime
    import agents.realtime.testing
    import agents.testing

    return agents


@pytest.fixture
def adapter():
    from sayso.adapters import openai_agents

    return openai_agents


@pytest.fixture
def agent_for(sdk, adapter, gate):
    from tests.adapters.drivers.openai_agents import model

    def agent_for(job, **members):
        agent = sdk.Agent(name="main", model=model(job), **members)
        return adapter.gate_agent(agent, gate, **job.options)

    return agent_for


@pytest.fixture
def limited(sdk):
    """`pay`, with an input guardrail that notes each amount it sees."""
    seen = []

    def limited(job, most=100, version=None, trips=False):
        @sdk.tool_input_guardrail
        def limit(data):
            seen.append(amount := json.loads(data.context.tool_arguments)["amount"])
            output = sdk.ToolGuardrailFunctionOutput
            if amount <= most:
                return output.allow()
            return output.raise_exception() if trips else output.reject_content("over the limit")

        limit.version = version
        return sdk.function_tool(job.functions()[0], tool_input_guardrails=[limit])

    limited.seen = seen
    return limited


def run(sdk, agent, given="go"):
    return asyncio.run(sdk.Runner.run(agent, given))


def resume(sdk, adapter, agent, paused):
    async def resume():
        state = await sdk.RunState.from_string(agent, paused.to_state().to_string())
        return await sdk.Runner.run(agent, await adapter.resume_state(state))

    return asyncio.run(resume())


def test_guardrails_run_before_asking_and_again_on_the_edit(sdk, job, agent_for, limited, gate):
    work = job([PAY])
    with Approver(gate, approve(args={"amount": 9})) as approver:
        run(sdk, agent_for(work, tools=[limited(work, version="v3")]))
    assert (limited.seen, work.effects) == ([90, 9], ["pay 9 bob"])
    receipt = gate.receipt(approver.requests[0].call_id)
    assert receipt["guards"] == [{"name": "limit", "version": "v3"}]


def test_guardrails_can_be_kept_until_after_the_approval(sdk, adapter, job, limited, gate):
    from tests.adapters.drivers.openai_agents import model

    work = job([PAY])
    agent = sdk.Agent(name="main", model=model(work), tools=[limited(work, most=10)])
    adapter.gate_agent(agent, gate, guardrails_before_asking=False)
    with Approver(gate, approve()):
        run(sdk, agent)
    assert (limited.seen, work.effects) == ([90], [])


@pytest.mark.parametrize("pause", [False, True])
def test_a_guardrail_s_rejection_asks_nobody(sdk, job, agent_for, limited, ledger, pause):
    work = job([PAY], pause=pause)
    assert not run(sdk, agent_for(work, tools=[limited(work, most=10)])).interruptions
    assert (work.told, work.effects, ledger.pending()) == (
        "pay did not run: over the limit",
        [],
        [],
    )
    with pytest.raises(sdk.ToolInputGuardrailTripwireTriggered):
        run(sdk, agent_for(work, tools=[limited(work, most=10, trips=True)]))


def test_a_guardrail_changed_during_the_pause(sdk, adapter, job, agent_for, limited, ledger):
    work = job([PAY], pause=True)
    paused = run(sdk, agent_for(work, tools=[limited(work, version=1)]))
    ledger.approve(ledger.pending()[0])
    paused = resume(sdk, adapter, agent_for(work, tools=[limited(work, version=2)]), paused)
    assert ledger.pending()[0].changes == ("guard limit changed from version 1 to 2",)
    ledger.approve(ledger.pending()[0])
    resume(sdk, adapter, agent_for(work, tools=[limited(work, most=10, version=2)]), paused)
    assert (work.told, work.effects) == ("pay did not run: over the limit", [])


def test_a_saved_state_remembers_its_user_and_chat(sdk, adapter, job, agent_for, gate, ledger):
    work = job([PAY], pause=True)
    agent = agent_for(work, tools=[sdk.function_tool(work.functions()[0])])
    with gate.scope(user="u1", chat="t1"):
        paused = run(sdk, agent)
    request = ledger.approve(ledger.pending()[0], by="u2")
    resume(sdk, adapter, agent, paused)
    assert (request.user, gate.receipt(request.call_id)["state"]) == ("u1", "succeeded")


def test_a_custom_tool_has_the_tenant_of_its_saved_state(sdk, adapter, job, gate, ledger):
    from openai.types.responses import ResponseCustomToolCall

    query = ResponseCustomToolCall(type="custom_tool_call", name="sql", input="q", call_id="c1")
    pay = sdk.testing.function_call("pay", PAY.text, call_id="c0")
    model = sdk.testing.ScriptedModel([[pay], [query], [sdk.testing.assistant_message("ok")]])
    tools = [sdk.function_tool(job().functions()[0]), sdk.CustomTool("sql", "", lambda *_: "rows")]
    agent = adapter.gate_agent(sdk.Agent(name="main", model=model, tools=tools), gate, pause=True)
    with gate.scope(tenant="acme", user="u1", chat="t1"):
        paused = run(sdk, agent)
    gate.approve(gate.pending()[0].id)
    with Approver(gate, deny("sql")) as approver:
        resume(sdk, adapter, agent, paused)
    [asked] = approver.requests
    assert (asked.tenant, asked.user, asked.chat_id) == ("acme", "u1", "t1")


def test_the_sdk_s_own_approve_is_no_decision(sdk, job, adapter, ledger):
    from tests.adapters.drivers.openai_agents import agent_of

    work = job([PAY], pause=True, gate=ledger.gate(wait=0))
    agent = agent_of(work)
    state = run(sdk, agent).to_state()
    state.approve(state.get_interruptions()[0], always_approve=True)
    run(sdk, agent, state)
    assert work.effects == []


def test_a_callable_flag_is_asked_even_when_a_default_applies(sdk, job, agent_for, gate):
    async def large(context, arguments, call_id):
        return arguments["amount"] > 50

    work = job([Use("pay", {"amount": 1}, "small"), PAY])
    with Approver(gate, deny()):
        run(
            sdk,
            agent_for(work, tools=[sdk.function_tool(work.functions()[0], needs_approval=large)]),
        )
    assert work.effects == ["pay 1 bob"]


def test_a_timeout_covers_the_run_and_not_the_wait(sdk, job, agent_for, gate, ledger):
    @sdk.function_tool(timeout=0.01)
    async def hang() -> None:
        await asyncio.Event().wait()

    async def scenario():
        running = asyncio.create_task(sdk.Runner.run(agent_for(work, tools=[hang]), "go"))
        (request,) = await soon(ledger.pending)
        await asyncio.sleep(0.1)
        ledger.approve(request)
        await running
        return request

    work = job([Use("hang", {})])
    assert gate.receipt(asyncio.run(scenario()).call_id)["state"] == "unknown"
    assert "it timed out while it ran" in work.told


def test_clones_handoffs_and_later_tools_are_gated(sdk, job, agent_for, gate):
    from tests.adapters.drivers.openai_agents import model

    work = job([Use("transfer_to_cashier", {}, "h0")], [PAY])
    cashier = sdk.Agent(name="cashier", model=model(work))
    agent = agent_for(work).clone(handoffs=[sdk.handoff(cashier)])
    cashier.tools.append(sdk.function_tool(work.functions()[0]))
    with Approver(gate, deny("pay")) as approver:
        run(sdk, agent)
    assert (work.effects, approver.requests[0].agent_path) == ([], ("cashier",))


def test_the_agent_s_own_hooks_still_run(sdk, job, agent_for):
    seen = []

    class Own(sdk.AgentHooks):
        async def on_start(self, *_):
            seen.append("start")

        async def on_llm_end(self, *_):
            seen.append("response")

    run(sdk, agent_for(job(), hooks=Own()))
    assert seen == ["start", "response"]


def test_a_call_two_agents_deep_resumes_with_no_second_prompt(sdk, adapter, job, gate, ledger):
    from tests.adapters.drivers.openai_agents import model

    ask = Use("helper", {"input": "go"})
    top, middle, bottom = job([ask]), job([ask]), job([PAY])

    def agent():
        tool = sdk.function_tool(bottom.functions()[0])
        for level in (bottom, middle, top):
            agent = sdk.Agent(name="helper", model=model(level), tools=[tool])
            tool = agent.as_tool("helper", "Help.")
        return adapter.gate_agent(agent, gate, pause=True)

    paused = run(sdk, agent())
    (request,) = ledger.pending()
    ledger.approve(request)
    assert not resume(sdk, adapter, agent(), paused).interruptions
    assert (request.agent_path, top.effects) == (("helper",) * 3, ["pay 90 bob"])
    assert "did pay 90 bob" in top.told


@pytest.mark.parametrize("kind", ["shell", "local_shell", "apply_patch", "sql"])
@pytest.mark.parametrize("approves", [True, False])
def test_shell_patch_and_custom_tools(sdk, adapter, gate, effects, kind, approves):
    from openai.types import responses

    editor = SimpleNamespace(delete_file=lambda operation: effects.append(operation.path))
    ids = {"id": "i0", "call_id": "c0", "status": "completed"}
    tool, call, edit = {
        "shell": (
            sdk.ShellTool(lambda r: effects.extend(r.data.action.commands), needs_approval=True),
            responses.ResponseFunctionShellToolCall(
                type="shell_call", action={"commands": ["asked"]}, **ids
            ),
            {"commands": ["edited"]},
        ),
        "local_shell": (
            sdk.LocalShellTool(lambda r: effects.extend(r.data.action.command)),
            responses.response_output_item.LocalShellCall(
                type="local_shell_call",
                action={"type": "exec", "command": ["asked"], "env": {}},
                **ids,
            ),
            {"command": ["edited"]},
        ),
        "apply_patch": (
            sdk.ApplyPatchTool(editor),
            responses.ResponseApplyPatchToolCall(
                type="apply_patch_call", operation={"type": "delete_file", "path": "asked"}, **ids
            ),
            {"path": "edited"},
        ),
        "sql": (
            sdk.CustomTool("sql", "Run SQL.", lambda _, text: effects.append(text)),
            responses.ResponseCustomToolCall(
                type="custom_tool_call", name="sql", input="asked", call_id="c0"
            ),
            {"input": "edited"},
        ),
    }[kind]
    model = sdk.testing.ScriptedModel([[call], [sdk.testing.assistant_message("ok")]])
    agent = adapter.gate_agent(sdk.Agent(name="main", model=model, tools=[tool]), gate)
    with Approver(gate, approve(kind, args=edit) if approves else deny(kind, reason="not today")):
        run(sdk, agent)
    assert effects == ["edited"][:approves]
    assert (f"{kind} ran with" if approves else "not today") in str(model.last_call.input[-1])


def test_a_computer_s_actions_are_asked_about_and_a_no_stops_its_batch(sdk, adapter, gate, effects):
    from openai.types.responses import ResponseComputerToolCall

    class Screen(sdk.Computer):
        def screenshot(self):
            return "cGljdHVyZQ=="

        def act(self, *given):
            effects.append(given)

        click = double_click = scroll = type = wait = move = keypress = drag = act

    def batch(call_id, *actions):
        ids = {"id": call_id, "call_id": call_id, "status": "completed"}
        return [
            ResponseComputerToolCall(
                type="computer_call", actions=actions, pending_safety_checks=[], **ids
            )
        ]

    click = {"type": "click", "x": 1, "y": 2, "button": "left"}
    enter = {"type": "keypress", "keys": ["ENTER"]}
    turns = [batch("c0", click, {"type": "type", "text": "FAKE-1"}, enter), batch("c1", enter)]
    model = sdk.testing.ScriptedModel([*turns, [sdk.testing.assistant_message("ok")]])
    provider = sdk.ComputerProvider(
        create=lambda run_context: effects.append("made") or Screen(),
        dispose=lambda run_context, computer: effects.append("disposed of"),
    )
    agent = sdk.Agent(name="main", model=model, tools=[sdk.ComputerTool(provider)])
    adapter.gate_agent(agent, gate, tools={"computer": {"secret": "text"}})
    with Approver(gate, approve(args={"x": 5}), deny(reason="not there"), approve()) as approver:
        run(sdk, agent)
    assert effects == ["made", (5, 2, "left"), (["ENTER"],), "disposed of"]
    assert "FAKE-1" not in str(approver.requests)
    for expected in ("x=5", "not there", "The keypress after it did not run"):
        assert expected in str(model.calls[1].input)


def test_set_up_names_what_can_t_be_gated_and_refuses_misuse(sdk, adapter, gate, caplog):
    agent = adapter.gate_agent(sdk.Agent(name="a", tools=[sdk.WebSearchTool()]), gate)
    assert "Sayso can't gate web_search: the model provider runs it" in caplog.text
    with pytest.raises(sayso.InvalidInput, match="already gated"):
        adapter.gate_agent(agent, gate)
    with pytest.raises(sayso.InvalidInput, match="can't pause"):
        adapter.gate_agent(sdk.realtime.RealtimeAgent(name="b"), gate, pause=True)


@pytest.mark.parametrize("flag", ["none", "server", "agent"])
def test_a_local_mcp_server(sdk, adapter, job, agent_for, gate, ledger, bank, flag):
    turn = [Use("refund", {"order": 7}), Use("balance", {}, "c1")]
    waiting, pausing = job(turn), job(turn, pause=True)
    asks = {"always": {"tool_names": ["refund"]}} if flag == "server" else None
    config = (
        {"tool_needs_approval": lambda *given: "refund" in str(given)} if flag == "agent" else {}
    )
    allowed = "balance" if flag == "none" else "*"
    ledger.set_policy(f'[[rule]]\ntool = "{allowed}"\neffect = "allow"')

    async def scenario():
        async with sdk.mcp.MCPServerStdio(
            bank, name="bank", require_approval=asks, client_session_timeout_seconds=60
        ) as server:
            agent = agent_for(pausing, mcp_servers=[server], mcp_config=config)
            saved = (await sdk.Runner.run(agent, "go")).to_state().to_string()
            with Approver(gate, *[approve("refund", args={"order": 8})] * 2) as approver:
                await sdk.Runner.run(
                    agent_for(waiting, mcp_servers=[server], mcp_config=config), "go"
                )
            state = await sdk.RunState.from_string(agent, saved)
            await sdk.Runner.run(agent, await adapter.resume_state(state))
        return [(request.origin, request.server) for request in approver.requests]

    assert (asyncio.run(scenario()), waiting.effects) == ([("mcp", "bank")] * 2, ["refund 8"] * 2)
    for expected in ("balance 12", "refunded 8", "ran with order=8"):
        assert (expected in waiting.told, expected in pausing.told) == (True, True)


def test_a_server_that_would_send_a_call_twice_is_refused(sdk, job, agent_for, bank):
    with pytest.raises(sayso.InvalidInput, match="max_retry_attempts"):
        agent_for(job(), mcp_servers=[sdk.mcp.MCPServerStdio(bank, max_retry_attempts=2)])


@pytest.fixture(params=["plain", "streamed"])
def provider(sdk, request, monkeypatch):
    """A model provider with a hosted MCP server. It asks first, and runs only what gets a yes."""
    from openai.types.responses import Response, ResponseCompletedEvent
    from openai.types.responses.response_output_item import McpApprovalRequest, McpCall

    class Model(sdk.testing.ScriptedModel):
        async def stream_response(self, *args, **options):
            """The SDK's scripted model can't stream the items of hosted MCP."""
            output = (await self.get_response(*args, **options)).output
            response = Response.model_construct(id="resp_1", output=output, usage=None)
            yield ResponseCompletedEvent.model_construct(
                type="response.completed", response=response, sequence_number=0
            )

    async def run_streamed(agent, given):
        result = sdk.Runner.run_streamed(agent, given)
        async for _ in result.stream_events():
            pass
        return result

    if request.param == "streamed":
        monkeypatch.setattr(sdk.Runner, "run", run_streamed)

    call = {"name": "refund", "server_label": "shop", "arguments": '{"order": 7}'}
    answers, configs = [], []

    def respond(request, beside):
        configs.append(request.tools[0].tool_config["require_approval"])
        given = [item for item in request.input if item.get("type") == "mcp_approval_response"]
        if not given:
            return [McpApprovalRequest(id="mcpr_1", type="mcp_approval_request", **call), *beside]
        answers.extend(given)
        ran = McpCall(
            id="mcp_1", type="mcp_call", approval_request_id="mcpr_1", output="ok", **call
        )
        return [*[ran][: given[0]["approve"]], sdk.testing.assistant_message("done")]

    def agent(setting, *beside):
        config = {"type": "mcp", "server_label": "shop", "require_approval": setting}
        step = sdk.testing.ModelStep.respond(lambda request: respond(request, beside))
        return sdk.Agent(name="main", model=Model([step] * 5), tools=[sdk.HostedMCPTool(config)])

    return SimpleNamespace(agent=agent, answers=answers, configs=configs)


@pytest.mark.parametrize("pause", [False, True])
@pytest.mark.parametrize("answer", [approve(), deny(reason="too large")], ids=repr)
def test_hosted_mcp(sdk, adapter, provider, gate, pause, answer):
    agent = adapter.gate_agent(provider.agent("always"), gate, pause=pause)
    if pause:
        paused = resume(sdk, adapter, agent, run(sdk, agent))
        assert (len(paused.interruptions), provider.answers) == (1, [])
    with Approver(gate, answer) as approver:
        if not pause:
            run(sdk, agent)
    if pause:
        resume(sdk, adapter, agent, paused)
    (request,), (sent,) = approver.requests, provider.answers
    assert (request.origin, request.server, request.editable) == ("provider", "shop", False)
    if answer.vote.verdict == "deny":
        assert (sent["approve"], "too large" in sent["reason"]) == (False, True)
        return
    assert (sent["approve"], gate.receipt(request.call_id)["state"]) == (True, "succeeded")
    if pause:
        resume(sdk, adapter, agent, paused)
        assert [each["approve"] for each in provider.answers] == [True, False]


@pytest.mark.parametrize("pause", [False, True])
def test_the_policy_covers_a_hosted_server_that_never_asked(
    sdk, adapter, provider, gate, ledger, pause
):
    agent = adapter.gate_agent(provider.agent("never"), gate, pause=pause)
    run(sdk, agent)
    ledger.set_policy('[[rule]]\nname = "no"\nserver = "shop"\ntool = "*"\neffect = "deny"')
    run(sdk, agent)
    assert [each["approve"] for each in provider.answers] == [True, False]
    assert set(provider.configs) == {"always"}


def test_a_hosted_yes_is_sent_after_a_handoff(sdk, adapter, provider, gate):
    handoff = sdk.testing.function_call("transfer_to_other", "{}", call_id="c0")
    agent = provider.agent("never", handoff)
    agent.handoffs = [provider.agent("never").clone(name="other")]
    run(sdk, adapter.gate_agent(agent, gate))
    assert [each["approve"] for each in provider.answers] == [True]


def test_the_sdk_s_own_approve_sends_the_provider_no_yes(sdk, adapter, provider, ledger):
    agent = adapter.gate_agent(provider.agent("always"), ledger.gate(wait=0), pause=True)
    state = run(sdk, agent).to_state()
    state.approve(state.get_interruptions()[0])
    run(sdk, agent, state)
    assert [each["approve"] for each in provider.answers] == [False]


def test_a_hosted_approval_is_spent_only_as_it_is_sent(sdk, adapter, provider, job, gate, ledger):
    work = job()
    agent = provider.agent("always", sdk.testing.function_call("pay", PAY.text, call_id="c0"))
    agent.tools.append(sdk.function_tool(work.functions()[0]))
    paused = run(sdk, adapter.gate_agent(agent, gate, pause=True))
    local, hosted = sorted(ledger.pending(), key=lambda request: request.name)
    ledger.approve(hosted)
    paused = resume(sdk, adapter, agent, paused)
    with ledger.connect() as connection:
        assert (connection.calls.get(hosted.call_id).state, provider.answers) == ("approved", [])
    ledger.approve(local)
    for _ in range(2):
        resume(sdk, adapter, agent, paused)
    assert [each["approve"] for each in provider.answers] == [True, False]
    assert (gate.receipt(hosted.call_id)["state"], work.effects) == ("succeeded", ["pay 90 bob"])


@pytest.mark.parametrize("pause", [False, True])
def test_a_yes_is_not_sent_again_after_a_failed_request(sdk, adapter, ledger, pause):
    """Neither the client's retries, nor the runner's, nor the session's next run repeat it."""
    import httpx2
    import openai

    ledger.set_policy('[[rule]]\nserver = "shop"\neffect = "allow"')
    asked = {"id": "mcpr_1", "name": "refund", "server_label": "shop", "arguments": "{}"}
    heard = []

    def respond(request):
        items = json.loads(request.content)["input"]
        answers = [item["approve"] for item in items if "approve" in item]
        heard.extend(answers)
        if any(answers):
            return httpx2.Response(504, headers={"retry-after-ms": "1"})
        output = [] if answers else [asked | {"type": "mcp_approval_request"}]
        return httpx2.Response(200, json={"id": "resp_1", "output": output})

    http = httpx2.AsyncClient(transport=httpx2.MockTransport(respond))
    model = sdk.OpenAIResponsesModel("gpt", openai.AsyncOpenAI(api_key="test", http_client=http))
    retry = sdk.ModelRetrySettings(max_retries=2, policy=lambda _: True)
    tool = sdk.HostedMCPTool({"type": "mcp", "server_label": "shop"})
    agent = sdk.Agent(name="main", model=model, tools=[tool])
    adapter.gate_agent(agent, ledger.gate(), pause=pause)
    for settings in [sdk.ModelSettings(), sdk.ModelSettings(retry=retry)]:
        agent.model_settings = settings
        with contextlib.closing(sdk.SQLiteSession("chat")) as session:
            with pytest.raises(openai.InternalServerError):
                asyncio.run(sdk.Runner.run(agent, "go", session=session))
            assert heard == [True]
            with contextlib.suppress(openai.InternalServerError):
                asyncio.run(sdk.Runner.run(agent, "try again", session=session))
        assert heard == [True, False]
        heard.clear()


def test_a_realtime_session_goes_on_talking_while_a_call_waits(
    sdk, adapter, job, limited, gate, ledger
):
    from agents.realtime import model_events, model_inputs

    work, model = job(), sdk.realtime.testing.ScriptedRealtimeModel(strict=False)
    agent = sdk.realtime.RealtimeAgent(name="voice", tools=[limited(work, version="v3")])
    adapter.gate_agent(agent, gate)

    def outputs():
        sent = (
            e for e in model.sent_events if isinstance(e, model_inputs.RealtimeModelSendToolOutput)
        )
        return [event.output for event in sent]

    def call(call_id, arguments):
        return model.emit(model_events.RealtimeModelToolCallEvent("pay", call_id, arguments))

    async def scenario():
        async with await sdk.realtime.RealtimeRunner(agent, model=model).run() as session:
            await call("c0", PAY.text)
            (request,) = await soon(ledger.pending)
            await model.emit(model_events.RealtimeModelAudioEvent(b"\0\0", "r1", "i1", 0))
            async for event in session:
                if event.type == "audio":
                    break
            await call("c1", '{"amount": 500}')
            assert await soon(outputs) == ["pay did not run: over the limit"]
            await call("c2", '{"amount": ')
            await soon(lambda: len(outputs()) == 2)
            ledger.approve(request, args={"amount": 9})
            await soon(lambda: len(outputs()) == 3)
            await call("c3", PAY.text)
            await soon(ledger.pending)
        await soon(lambda: not ledger.pending())  # hanging up withdraws it
        return request

    receipt = gate.receipt(asyncio.run(scenario()).call_id)
    assert (limited.seen, work.effects) == ([90, 500, 9, 90], ["pay 9 bob"])
    assert "JSON" in outputs()[1]
    assert "pay ran with amount=9" in outputs()[2]
    assert receipt["guards"] == [{"name": "limit", "version": "v3"}]
