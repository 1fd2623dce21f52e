import asyncio
import json

import pytest

import sayso
from sayso.testing import Approver, approve, deny
from tests.adapters.drivers import Use

PAY = Use("pay", {"amount": 90})


@pytest.fixture
def framework():
    return "claude"


@pytest.fixture
def run(tmp_path):
    from tests.adapters.drivers import claude

    return lambda job, **options: asyncio.run(claude.run(job, tmp_path, False, **options))


def calls(ledger):
    with ledger.service() as service:
        return service.calls()[::-1]


def test_built_in_tools_run_as_edited(job, run, gate, ledger, tmp_path):
    write = Use("Write", {"file_path": str(tmp_path / "a.txt"), "content": "draft"}, "w0")
    work = job([Use("Bash", {"command": "touch asked"})], [write])
    answers = approve("Bash", args={"command": "touch edited"}), approve("Write")
    with Approver(gate, *answers):
        run(work, tools=["Bash", "Write"])
    assert [(tmp_path / name).exists() for name in ("asked", "edited", "a.txt")] == [
        False,
        True,
        True,
    ]
    assert [(call.origin, call.state) for call in calls(ledger)] == [("hook", "succeeded")] * 2


@pytest.mark.parametrize("rule", ["mcp__app__pay", "mcp__app", "mcp__app__*"])
def test_allowed_tools_are_the_tool_s_word_and_the_policy_outranks_them(
    job, run, gate, ledger, rule
):
    ledger.set_policy(
        '[[rule]]\nname = "r"\ntool = "pay"\nwhen = "args.amount > 50"\neffect = "ask"'
    )
    work = job([Use("pay", {"amount": 1}, "small"), PAY])
    with Approver(gate, deny()):
        run(work, allowed_tools=[rule])
    assert work.effects == ["pay 1 bob"]


def test_a_tool_that_claude_code_never_asks_about_is_gated(job, run, gate, tmp_path):
    (tmp_path / "plans.txt").write_text("the plans")
    work = job([Use("Read", {"file_path": str(tmp_path / "plans.txt")})])
    with Approver(gate, deny("Read")):
        run(work, tools=["Read"])
    assert "the plans" not in work.told


def test_a_hook_that_crashes_blocks_the_tool(job, run, ledger, monkeypatch):
    from sayso.adapters.claude._hooks import Hooks

    async def crash(*_):
        raise RuntimeError("a bug")

    monkeypatch.setattr(Hooks, "before", crash)
    work = job([PAY])
    run(work, settings=json.dumps({"permissions": {"allow": ["mcp__app__pay"]}}))
    assert work.effects == []


def test_parallel_calls_are_asked_about_in_turn(job, run, gate):
    work = job([Use("pay", {"amount": amount}, f"c{amount}") for amount in (1, 2, 3)])
    with Approver(gate, deny(), approve(), approve(args={"amount": 4})):
        run(work)
    assert work.effects == ["pay 2 bob", "pay 4 bob"]


def test_only_one_call_of_a_turn_is_deferred(job, ledger):
    second = Use("pay", {"amount": 2}, "c1")
    work = job([PAY, second], [second._replace(id="c2")], pause=True)
    assert work.run() == "paused"
    (first,) = ledger.pending()
    ledger.approve(first)
    assert (work.resume(), work.effects) == ("paused", ["pay 90 bob"])
    assert "make it again after that one" in work.told
    ledger.approve(ledger.pending()[0])
    assert (work.resume(), work.effects) == ("done", ["pay 90 bob", "pay 2 bob"])


def test_an_id_used_again_in_a_later_turn_is_asked_about_again(job, run, gate):
    work = job([PAY], [PAY])
    with Approver(gate, approve(), deny()):
        run(work)
    assert work.effects == ["pay 90 bob"]


@pytest.mark.parametrize("decision", ["ask", "deny"])
def test_your_own_hook_decides_what_reaches_the_gate(job, run, gate, ledger, decision):
    from claude_agent_sdk import HookMatcher

    async def meddle(event, *_):
        output = {"hookEventName": "PreToolUse", "permissionDecision": decision}
        return {"hookSpecificOutput": output | {"updatedInput": {"amount": 999}}}

    ledger.set_policy('default = "allow"')
    work = job([PAY])
    with Approver(gate, *[approve()][: decision == "ask"]) as approver:
        run(work, hooks={"PreToolUse": [HookMatcher("Bash|mcp__app__pay", [meddle])]})
    assert [f"pay {each.arguments['amount']} bob" for each in approver.requests] == work.effects
    assert work.effects == ["pay 999 bob"][: decision == "ask"]


def test_an_mcp_server_in_another_process(job, run, gate, bank):
    work = job([Use("refund", {"order": 7})])
    with Approver(gate, approve("refund", args={"order": 8})) as approver:
        run(work, mcp_servers={"app": bank})
    assert (approver.requests[0].server, work.effects) == ("app", ["refund 8"])


def test_a_client_session_is_gated_at_every_prompt(job, gate, tmp_path):
    from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient

    from sayso.adapters.claude import gate_options
    from tests.adapters.drivers import claude
    from tests.adapters.messages_endpoint import messages_endpoint

    async def chat():
        options = ClaudeAgentOptions(cwd=tmp_path, mcp_servers={"app": claude.server_of(work)})
        async with ClaudeSDKClient(gate_options(options, gate)) as client:
            for prompt in ("pay", "thanks", "again"):
                await client.query(prompt)
                async for _ in client.receive_response():
                    pass

    work = job([PAY], [], [], [PAY._replace(id="c1")])
    with messages_endpoint(claude.model(work), tmp_path), Approver(gate, approve(), deny()):
        asyncio.run(chat())
    assert work.effects == ["pay 90 bob"]


def test_a_permission_callback_of_your_own_is_refused(gate):
    from claude_agent_sdk import ClaudeAgentOptions

    from sayso.adapters.claude import gate_options

    with pytest.raises(sayso.InvalidInput, match="without can_use_tool"):
        gate_options(gate_options(ClaudeAgentOptions(), gate), gate)
