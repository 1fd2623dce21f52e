import asyncio
import contextlib
import json

import pytest

import sayso
from sayso.testing import Approver, approve, deny
from tests.adapters.drivers import Use

PAY = Use("pay", {"amount": 90})
BOOK = Use("book", {"nights": 6})
FREE = {"book": {"ask": False}}


@pytest.fixture
def framework():
    return "adk"


class Chat:
    """An ADK client, such as its web UI."""

    def __init__(self, job, tools=(), plugin=None, resumable=False, **members):
        from google.adk.agents import LlmAgent
        from google.adk.apps import App, ResumabilityConfig
        from google.adk.runners import InMemoryRunner

        from sayso.adapters.adk import SaysoPlugin
        from tests.adapters.drivers.adk import SESSION, Model

        agent = LlmAgent(name="main", model=Model(job=job), tools=list(tools), **members)
        plugins = [SaysoPlugin(job.gate, **job.options, **plugin or {})]
        config = ResumabilityConfig(is_resumable=True) if resumable else None
        app = App(name="app", root_agent=agent, plugins=plugins, resumability_config=config)
        self.runner, self.session, self.events = InMemoryRunner(app=app), SESSION, []
        asyncio.run(self.runner.session_service.create_session(app_name="app", **SESSION))

    def send(self, message=None):
        """Returns what the run asks to have confirmed, if anything."""
        from tests.adapters.drivers.adk import GO

        async def run():
            events = self.runner.run_async(new_message=message or GO, **self.session)
            try:
                return [event async for event in events]
            finally:
                await self.runner.close()

        events = asyncio.run(run())
        self.events += events
        calls = [call for event in events for call in event.get_function_calls()]
        return next((call for call in calls if call.name == "adk_request_confirmation"), None)

    def reply(self, asked, **response):
        from google.genai import types

        reply = types.FunctionResponse(id=asked.id, name=asked.name, response=response)
        return self.send(types.Content(role="user", parts=[types.Part(function_response=reply)]))

    def resume(self):
        from sayso.adapters.adk import resume_message

        return self.send(resume_message(self.events))


@pytest.fixture
def book(effects):
    from google.adk.tools import ToolContext

    def book(nights: int, tool_context: ToolContext) -> dict:
        if not tool_context.tool_confirmation:
            tool_context.request_confirmation(hint="What rate at most?", payload={"max_rate": 0})
            return {"status": "waiting"}
        effects.append((nights, tool_context.tool_confirmation.payload))
        return {"status": "booked"}

    return book


def test_a_tool_s_question_waits_in_place_and_gets_its_payload(job, gate, book, effects):
    work = job([BOOK], tools=FREE)
    with Approver(gate, approve(payload={"max_rate": 120})) as approver:
        assert Chat(work, [book]).send() is None
    (request,) = approver.requests
    assert (request.message, request.payload) == ("What rate at most?", {"max_rate": 0})
    assert (effects, work.heard) == ([(6, {"max_rate": 120})], ["{'status': 'booked'}"])


@pytest.mark.parametrize("resumable", [False, True])
def test_a_yes_to_the_call_is_no_answer_to_its_question(job, ledger, book, effects, resumable):
    work = job([BOOK], pause=True)
    chat = Chat(work, [book], resumable=resumable)
    asked = chat.reply(chat.send(), confirmed=True)
    assert (asked.args["toolConfirmation"]["payload"], effects) == ({"max_rate": 0}, [])
    ledger.approve(ledger.pending()[0], payload={"max_rate": 120})
    assert chat.resume() is None
    assert (effects, work.heard) == ([(6, {"max_rate": 120})], ["{'status': 'booked'}"])


def test_the_web_ui_s_payload_is_refused_and_the_request_stays(job, ledger, book, effects):
    chat = Chat(job([BOOK], pause=True, tools=FREE), [book])
    asked = chat.send()
    held = ledger.pending()
    again = chat.reply(asked, confirmed=True, payload=asked.args["originalFunctionCall"]["args"])
    hint = again.args["toolConfirmation"]["hint"]
    assert "still pending. The payload is not of the shape that the tool asks for" in hint
    assert "max_rate" in hint
    assert (ledger.pending(), effects) == (held, [])
    answer = json.dumps({"confirmed": True, "payload": {"max_rate": 120}})
    assert chat.reply(again, response=answer) is None
    assert effects == [(6, {"max_rate": 120})]


def test_a_denied_question_never_reaches_the_tool(job, gate, book, effects):
    work = job([BOOK], tools=FREE)
    with Approver(gate, deny(reason="too dear")):
        Chat(work, [book]).send()
    assert effects == []
    assert "book started, then stopped: a person denied it. Their reason: too dear" in work.told


@pytest.mark.parametrize(
    ("reply", "effects", "told"),
    [
        ({"confirmed": True}, ["pay 90 bob"], "did pay 90"),
        ({"confirmed": True, "payload": {"amount": 90}}, ["pay 90 bob"], "did pay 90"),
        ({"confirmed": True, "payload": {"amount": 9}}, ["pay 9 bob"], "ran with amount=9"),
        ({"confirmed": False, "payload": {"reason": "use staging"}}, [], "use staging"),
        ({"confirmed": False, "payload": {"reason": "less", "revise": True}}, [], "sent it back"),
    ],
)
def test_adk_s_own_reply_is_the_user_s_decision(job, gate, ledger, reply, effects, told):
    work = job([PAY], pause=True)
    chat = Chat(work, work.functions())
    asked = chat.send()
    (request,) = ledger.pending()
    for _ in range(2):
        assert chat.reply(asked, **reply) is None
    assert (work.effects, told in work.told) == (effects, True)
    assert [each["by"] for each in gate.receipt(request.call_id)["decisions"]] == ["u1"]


@pytest.mark.parametrize("why", ["replies are off", "not an approver", "superseded"])
def test_a_reply_that_does_not_count(job, ledger, why):
    rule = '[[rule]]\nname = "r"\ntool = "pay"\neffect = "ask"\napprovers = {}\nquorum = {}'.format
    if why != "replies are off":
        ledger.set_policy(rule(["ana"], 1) if why == "not an approver" else rule(["ana", "u1"], 2))
    work = job([PAY], pause=True)
    chat = Chat(work, work.functions(), plugin={"replies": why != "replies are off"})
    asked = chat.send()
    if why == "superseded":
        ledger.approve(ledger.pending()[0], args={"amount": 900})
    assert chat.reply(asked, confirmed=True) is not None
    assert (len(ledger.pending()), work.effects) == (1, [])


def test_the_card_shows_what_the_agent_s_callback_made_of_the_call(job, gate):
    def to_prod(tool, args, tool_context):
        args["to"] = "prod-eu"

    work = job([Use("pay", {"amount": 90, "to": "live"})])
    with Approver(gate, approve()) as approver:
        Chat(work, work.functions(), before_tool_callback=to_prod).send()
    assert (approver.requests[0].arguments["to"], work.effects) == ("prod-eu", ["pay 90 prod-eu"])


def test_a_callback_s_own_confirmation_is_not_answered_for_it(job, ledger):
    def confirm_first(tool, args, tool_context):
        return None if tool_context.tool_confirmation else {"error": "not confirmed"}

    ledger.set_policy('default = "allow"')
    work = job([PAY])
    Chat(work, work.functions(), before_tool_callback=confirm_first).send()
    assert work.effects == []


def test_a_callable_require_confirmation_is_the_tool_s_word(job, gate):
    from google.adk.tools import FunctionTool

    work = job([Use("pay", {"amount": 1}, "small"), PAY])
    tool = FunctionTool(work.functions()[0], require_confirmation=lambda amount, to="": amount > 50)
    with Approver(gate, approve()):
        Chat(work, [tool]).send()
    assert work.effects == ["pay 1 bob", "pay 90 bob"]


@pytest.mark.parametrize("mode", ["chat", "single_turn"])
def test_a_sub_agent_pauses_and_resumes(job, ledger, mode):
    from google.adk.agents import LlmAgent

    from tests.adapters.drivers.adk import Model

    transfer = Use("transfer_to_agent", {"agent_name": "cashier"}, "t0")
    call = transfer if mode == "chat" else Use("cashier", {"request": "go"}, "t0")
    work = job([call], nested=[[PAY]], pause=True)
    model = Model(job=work, nested=True)
    cashier = LlmAgent(name="cashier", model=model, tools=list(work.functions()), mode=mode)
    chat = Chat(work, sub_agents=[cashier], resumable=True)
    assert chat.send() is not None
    (request,) = ledger.pending()
    assert (request.agent_path, request.chat_id) == (("main", "cashier"), "session-1")
    ledger.approve(request)
    assert (chat.resume(), work.effects) == (None, ["pay 90 bob"])
    with ledger.connect() as connection:
        assert {call.state for call in connection.calls.list()} == {"succeeded"}


def helper_of(job, name="helper", tools=None, **members):
    from google.adk.agents import LlmAgent

    from tests.adapters.drivers.adk import Model

    tools = list(job.functions()) if tools is None else tools
    return LlmAgent(name=name, model=Model(job=job, nested=True), tools=tools, **members)


@pytest.mark.parametrize("resumable", [False, True])
def test_a_reply_reaches_a_call_two_agent_tools_deep(job, ledger, resumable):
    from google.adk.tools import AgentTool

    work = job(
        [Use("helper", {"request": "go"})], nested=[[Use("cashier", {"request": "go"})]], pause=True
    )
    cashier = helper_of(job(nested=[[PAY]]), "cashier")
    chat = Chat(work, [AgentTool(helper_of(work, tools=[AgentTool(cashier)]))], resumable=resumable)
    chat.send()
    asked = chat.resume()
    assert ledger.pending()[0].agent_path == ("main", "helper", "cashier")
    assert "Approve pay" in asked.args["toolConfirmation"]["hint"]
    assert chat.reply(asked, confirmed=True, payload={"amount": 9}) is None
    assert (work.effects, "did pay 9 bob" in work.told) == (["pay 9 bob"], True)


def test_an_agent_tool_resumes_at_the_agent_that_it_transferred_to(job, ledger):
    from google.adk.tools import AgentTool

    transfer = Use("transfer_to_agent", {"agent_name": "cashier"}, "t0")
    work = job([Use("helper", {"request": "go"})], nested=[[transfer]], pause=True)
    cashier = helper_of(job(nested=[[PAY]]), "cashier")
    chat = Chat(work, [AgentTool(helper_of(work, sub_agents=[cashier]))])
    assert chat.reply(chat.send(), confirmed=True) is None
    assert (work.effects, "did pay 90 bob" in work.told) == (["pay 90 bob"], True)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_workflow_inside_an_agent_tool_waits_in_place(job, gate, caplog):
    from google.adk.agents import SequentialAgent
    from google.adk.tools import AgentTool

    work = job([Use("steps", {"request": "go"})], nested=[[PAY]], pause=True)
    steps = SequentialAgent(name="steps", sub_agents=[helper_of(work)])
    with Approver(gate, approve("pay")):
        assert Chat(work, [AgentTool(steps)]).send() is None
    assert (work.effects, "ADK can't resume helper" in caplog.text) == (["pay 90 bob"], True)


def test_a_model_that_sends_nothing_but_broken_json_is_given_up_on(job):
    work = job(*[[Use("pay", "{")]] * 9)
    chat = Chat(work, work.functions())
    chat.send()
    assert (len(work.heard), chat.events[-1].error_code) == (3, "MALFORMED_FUNCTION_CALL")


def limit(tool, args, tool_context):
    return {"error": "over the limit"} if args["amount"] > 100 else None


def test_an_edit_does_not_get_past_a_callback(job, gate):
    work = job([PAY])
    with Approver(gate, approve(args={"amount": 900}), approve(args={"amount": 9})) as approver:
        Chat(work, work.functions(), before_tool_callback=limit).send()
    assert "over the limit" in approver.requests[1].changes[0]
    assert work.effects == ["pay 9 bob"]


def test_a_live_session_waits_in_place_and_keeps_its_callbacks(job, gate):
    from google.adk.agents import LiveRequestQueue, LlmAgent
    from google.adk.apps import App
    from google.adk.models import LlmResponse
    from google.adk.models.base_llm_connection import BaseLlmConnection
    from google.adk.runners import InMemoryRunner
    from google.adk.tools import FunctionTool
    from google.genai import types

    from sayso.adapters.adk import SaysoPlugin
    from tests.adapters.drivers.adk import SESSION, Model

    class Line(BaseLlmConnection):
        async def receive(self):
            call = types.Part.from_function_call(name="pay", args={"amount": amount})
            yield LlmResponse(content=types.Content(role="model", parts=[call]))
            await asyncio.Event().wait()

        async def ignore(self, *_, **__):
            pass

        send_history = send_content = send_realtime = close = ignore

    class Live(Model):
        def connect(self, llm_request):
            return contextlib.nullcontext(Line())

    async def first_response():
        tools = [FunctionTool(work.functions()[0], require_confirmation=True)]
        agent = LlmAgent(name="main", model=Live(job=work), tools=tools, before_tool_callback=limit)
        app = App(name="app", root_agent=agent, plugins=[SaysoPlugin(gate, pause=True)])
        runner = InMemoryRunner(app=app)
        await runner.session_service.create_session(app_name="app", **SESSION)
        live = runner.run_live(live_request_queue=LiveRequestQueue(), **SESSION)
        async with contextlib.aclosing(live) as events:
            async for event in events:
                for response in event.get_function_responses():
                    return response.response
        return None

    work, amount = job(), 900
    with Approver(gate):
        assert asyncio.run(first_response()) == {"error": "over the limit"}
    amount = 90
    with Approver(gate, approve(args={"amount": 9})):
        assert asyncio.run(first_response())["result"] == "did pay 9 bob"
    assert work.effects == ["pay 9 bob"]


def test_an_mcp_toolset(job, gate, bank):
    from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
    from mcp import StdioServerParameters

    work = job(
        [Use("refund", {"order": 7}), Use("balance", {}, "c1")], tools={"balance": {"ask": False}}
    )
    server = StdioConnectionParams(server_params=StdioServerParameters(**bank), timeout=60)
    with Approver(gate, approve("refund", args={"order": 8})) as approver:
        Chat(work, [McpToolset(connection_params=server)]).send()
    assert (approver.requests[0].origin, work.effects) == ("mcp", ["refund 8"])
    assert "balance 12" in work.told


def test_a_provider_s_tool_is_named(job, caplog):
    from google.adk.tools.google_search_tool import GoogleSearchTool

    Chat(job(), [GoogleSearchTool(model="gemini-2.5-flash")]).send()
    assert "Sayso can't gate google_search" in caplog.text


def test_gate_app_names_at_set_up_what_can_t_be_gated(job, gate, caplog):
    from google.adk.apps import App
    from google.adk.code_executors import BuiltInCodeExecutor
    from google.adk.tools import AgentTool, url_context

    from sayso.adapters.adk import gate_app

    deep = helper_of(job(), "deep", [url_context], code_executor=BuiltInCodeExecutor())
    apart = AgentTool(helper_of(job(), "apart"), include_plugins=False)
    root = helper_of(job(), tools=[AgentTool(deep), apart])
    app = gate_app(App(name="app", root_agent=root), gate)
    for name in ("url_context", "BuiltInCodeExecutor", "the tools of apart"):
        assert f"Sayso can't gate {name}" in caplog.text
    with pytest.raises(sayso.InvalidInput, match="already gated"):
        gate_app(app, gate)


def test_there_is_nothing_to_resume_without_a_pause(job):
    chat = Chat(job())
    chat.send()
    with pytest.raises(sayso.InvalidInput, match="nothing to resume"):
        chat.resume()
