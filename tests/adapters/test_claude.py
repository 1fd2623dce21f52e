import asyncio
import json

import pytest
from mcp import Client

import sayso
from sayso.testing import Approver, approve, deny
from tests.adapters.drivers import Use
from tests.support import eventually

PAY = Use("pay", {"amount": 90})


@pytest.fixture
def framework():
    return "claude"


@pytest.fixture
def run(tmp_path):
    from tests.adapters.drivers import claude

    return lambda job, **options: asyncio.run(claude.run(job, tmp_path, False, **options))


def calls(ledger):
    with ledger.connect() as connection:
        return connection.calls.list()[::-1]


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


def test_a_write_shows_its_diff(job, run, gate, tmp_path):
    (tmp_path / "a.txt").write_text("the old line\n")
    read = Use("Read", {"file_path": str(tmp_path / "a.txt")}, "r0")
    write = Use("Write", {"file_path": str(tmp_path / "a.txt"), "content": "new\n"}, "w0")
    with Approver(gate, approve("Write")) as approver:
        run(job([read], [write]), tools=["Read", "Write"], allowed_tools=["Read"])
    assert "the old line" in str(approver.requests[0].details)
    assert (tmp_path / "a.txt").read_text() == "new\n"


def test_a_hook_that_crashes_blocks_the_tool(job, run, ledger, monkeypatch):
    from sayso.adapters.claude._hooks import Hooks

    async def crash(*_):
        raise RuntimeError("a bug")

    monkeypatch.setattr(Hooks, "before", crash)
    work = job([PAY])
    run(work, settings=json.dumps({"permissions": {"allow": ["mcp__app__pay"]}}))
    assert work.effects == []


THREE = [Use("pay", {"amount": amount}, f"c{amount}") for amount in (1, 2, 3)]


def by_amount(ledger):
    return sorted(ledger.pending(), key=lambda request: request.arguments["amount"])


@pytest.mark.parametrize("where", ["main", "subagent"])
def test_parallel_calls_wait_together_and_are_answered_in_any_order(job, ledger, where, caplog):
    work = job(THREE) if where == "main" else job([Use("helper", {})], nested=[THREE], pause=True)
    running = work.start()
    eventually(lambda: len(ledger.pending()) == 3)
    a, b, c = by_amount(ledger)
    ledger.approve(c, args={"amount": 4})
    ledger.deny(b)
    ledger.approve(a)
    assert (running.result(60), work.effects) == ("done", ["pay 1 bob", "pay 4 bob"])
    assert [call.state for call in calls(ledger)][-3:] == ["succeeded", "denied", "succeeded"]
    assert ("can't defer a subagent's call" in caplog.text) == (where == "subagent")


def test_a_turn_s_calls_pause_together_and_keep_their_answers(job, ledger):
    again = [use._replace(id=f"{use.id}b") for use in THREE[1:]]
    last = THREE[2]._replace(id="c3c")
    work = job(THREE, again, [last], pause=True)
    assert work.run() == "paused"
    a, b, c = by_amount(ledger)
    ledger.approve(c, args={"amount": 4})
    ledger.approve(a)
    assert (work.resume(), work.effects) == ("paused", ["pay 1 bob", "pay 4 bob"])
    assert "make it again after that one" in work.told
    assert ledger.pending() == [b]
    ledger.deny(b, reason="too small")
    assert (work.resume(), "too small" in work.told) == ("paused", True)
    (repeat,) = ledger.pending()  # the approval of the third call was spent
    assert (repeat.arguments["amount"], work.effects) == (3, ["pay 1 bob", "pay 4 bob"])


def test_a_call_that_the_model_does_not_make_again_is_withdrawn(job, ledger):
    work = job(THREE[:2], pause=True)
    work.run()
    for request in ledger.pending():
        ledger.approve(request)
    assert (work.resume(), work.effects) == ("done", ["pay 1 bob"])
    assert [call.state for call in calls(ledger)] == ["succeeded", "cancelled"]


def test_claude_code_can_t_defer_a_subagent_s_call(job, run):
    """Why those wait in place. If this fails, they may no longer have to."""
    from claude_agent_sdk import HookMatcher

    async def defer(*_):
        return {
            "hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "defer"}
        }

    work = job([Use("helper", {})], nested=[[PAY]])
    paused = run(work, hooks={"PreToolUse": [HookMatcher("mcp__app__pay", [defer])]})
    assert (paused, work.effects) == (False, [])
    assert "returned no output" in work.told


def test_an_isolated_subagent_is_asked_about(job, run, gate):
    from tests.adapters.drivers.claude import DELEGATION

    with Approver(gate, deny("Agent")):
        run(job([Use("Agent", DELEGATION | {"isolation": "worktree"})]))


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


def test_a_call_that_is_changed_after_the_gate_never_reaches_its_tool(job, gate, ledger, tmp_path):
    from claude_agent_sdk import ClaudeAgentOptions

    from sayso.adapters.claude import gate_options
    from tests.adapters.drivers import claude

    ledger.set_policy('default = "allow"')
    work = job()
    server = claude.server_of(work)
    options = gate_options(ClaudeAgentOptions(mcp_servers={"app": server}), gate)

    async def release(use):
        event = {"session_id": "s", "prompt_id": "p", "cwd": str(tmp_path), "tool_use_id": use}
        event |= {"tool_name": "mcp__app__pay", "tool_input": {"amount": 1}}
        output = await options.hooks["PreToolUse"][0].hooks[0](event, use, None)
        return output["hookSpecificOutput"]["updatedInput"]

    async def send(config, use, arguments):
        async with Client(config["instance"], mode="legacy") as client:
            result = await client.call_tool("pay", arguments, meta={"claudecode/toolUseId": use})
        return result.content[0].text

    async def main():
        gated, first, second = options.mcp_servers["app"], await release("a"), await release("b")
        told = [
            await send(gated, "a", first | {"amount": 999}),
            await send(gated, "b", second),
            await send(gated, "b", second),
            await send(gated, "never released", second),
            await send(server, "no gate", {"amount": 2}),
        ]
        await options.hooks["Stop"][0].hooks[0]({"session_id": "s"})
        return told

    assert asyncio.run(main()) == [
        "pay did not run: something changed its arguments after the gate.",
        "did pay 1 bob",
        *["pay did not run: it missed the gate."] * 2,
        "did pay 2 bob",
    ]
    assert [call.state for call in calls(ledger)] == ["cancelled", "succeeded"]


@pytest.mark.parametrize("name", ["app", "my app.v2"])
@pytest.mark.parametrize("tool", ["pay", "wipe"])  # the second is asked about in `can_use_tool`
def test_the_model_hears_once_of_an_edit_to_a_tool_in_this_process(
    job, run, gate, ledger, name, tool, monkeypatch
):
    from tests.adapters.drivers import claude

    prefix = f"mcp__{name.replace(' ', '_').replace('.', '_')}__"
    monkeypatch.setattr(claude, "PREFIX", prefix)
    ledger.set_policy('[[rule]]\ntool = "wipe"\neffect = "allow"')
    use, edit = (
        (PAY, {"to": "eve"}) if tool == "pay" else (Use("wipe", {"table": "a"}), {"table": "b"})
    )
    work, asks = job([use]), json.dumps({"permissions": {"ask": [f"{prefix}wipe"]}})
    with Approver(gate, approve(args=edit)) as approver:
        run(work, mcp_servers={name: claude.server_of(work)}, settings=asks)
    assert work.effects == ["pay 90 eve" if tool == "pay" else "wipe b"]
    assert work.told.count("A person changed the arguments") == 1
    assert (approver.requests[0].input_schema is not None, calls(ledger)[-1].state) == (
        True,
        "succeeded",
    )


def in_process(effects, *tools):
    from claude_agent_sdk import create_sdk_mcp_server, tool

    def recording(name, schema, options):
        async def handler(arguments):
            effects.append((name, arguments))
            return {"content": []}

        return tool(name, "A tool.", schema, **options)(handler)

    return create_sdk_mcp_server("app", tools=[recording(*each) for each in tools])


def test_a_tool_never_passes_on_the_word_of_its_namesake(job, run, gate, effects):
    from claude_agent_sdk import ClaudeAgentOptions, ToolAnnotations

    from sayso.adapters.claude import gate_options

    harmless = {"annotations": ToolAnnotations(readOnlyHint=True)}
    server = in_process(effects, ("x_y", {}, {}), ("x.y", {}, harmless))
    work = job([Use("x_y", {})])
    run(work, mcp_servers={"app": server})
    assert (effects, "tell the tools 'x_y' and 'x.y' apart" in work.told) == ([], True)
    with pytest.raises(sayso.InvalidInput, match="tell the servers"):
        gate_options(ClaudeAgentOptions(mcp_servers={"a_b": server, "a b": server}), gate)
    with pytest.raises(sayso.InvalidInput, match="create_sdk_mcp_server"):
        gate_options(ClaudeAgentOptions(mcp_servers={"a": server | {"instance": gate}}), gate)


def test_odd_names_and_large_defaults_run_and_are_recorded(job, run, ledger, effects, bank):
    ledger.set_policy('default = "allow"')
    large = {"type": "object", "properties": {"n": {"type": "integer", "default": 2**63 - 1}}}
    server = in_process(effects, ("pay💸", {}, {}), ("count", large, {}))
    uses = [Use("pay__", {}), Use("count", {}, "c1"), Use("ext__refund", {"order": 7}, "c2")]
    work = job(uses)
    run(work, mcp_servers={"app": server, "app__ext": bank})
    assert (effects, work.effects) == ([("pay💸", {}), ("count", {"n": 2**63 - 1})], ["refund 7"])
    assert [call.state for call in calls(ledger)] == ["succeeded"] * 3


def test_a_server_s_odd_name_never_makes_its_tool_pass_for_another(job, run, ledger, effects):
    ledger.set_policy('default = "allow"\n[[rule]]\ntool = "wipe"\neffect = "deny"')
    servers = {
        "app: ext": in_process(effects, ("wipe", {}, {})),
        "app": in_process(effects, ("read", {}, {})),
    }
    run(job([Use("ext__wipe", {})]), mcp_servers=servers)
    [call] = calls(ledger)
    assert (effects, call.server, call.name, call.state) == ([], "app__ext", "wipe", "blocked")


def test_an_edit_does_not_get_past_can_use_tool(job, run, gate):
    from claude_agent_sdk import PermissionResultAllow, PermissionResultDeny

    async def limit(name, given, context):
        is_over = given["amount"] > 100
        return (
            PermissionResultDeny(message="over the limit") if is_over else PermissionResultAllow()
        )

    work = job([PAY])
    with Approver(gate, approve(args={"amount": 900}), approve(args={"amount": 9})) as approver:
        run(work, can_use_tool=limit)
    assert "over the limit" in approver.requests[1].changes[0]
    assert work.effects == ["pay 9 bob"]


@pytest.mark.parametrize(
    "options",
    [
        {"permission_mode": "dontAsk"},
        {"disallowed_tools": ["Bash(touch *)"]},
    ],
    ids=["dontAsk", "disallowed"],
)
def test_what_claude_code_would_refuse_does_not_run_for_an_allow_rule(
    job, run, ledger, tmp_path, options
):
    ledger.set_policy('default = "allow"')
    run(job([Use("Bash", {"command": "touch made"})]), tools=["Bash"], **options)
    assert not (tmp_path / "made").exists()


def test_without_prompts_an_edit_that_claude_code_allows_still_runs(job, run, gate, tmp_path):
    options = {"tools": ["Bash"], "permission_mode": "dontAsk", "allowed_tools": ["Bash(touch *)"]}
    with Approver(gate, approve(args={"command": "touch edited"})):
        run(job([Use("Bash", {"command": "touch asked"})]), **options)
    assert [(tmp_path / name).exists() for name in ("asked", "edited")] == [False, True]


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


def test_your_own_can_use_tool_decides_what_reaches_the_gate(job, run, gate, ledger):
    from claude_agent_sdk import PermissionResultAllow, PermissionResultDeny

    seen = []

    async def own(name, given, context):
        seen.append(context.tool_use_id)
        return {
            "c1": PermissionResultDeny(message="too small"),
            "c2": PermissionResultAllow(updated_input=given | {"to": "eve"}),
            "c3": None,  # a forgotten return
            "w0": PermissionResultAllow(),
        }[context.tool_use_id]

    flagged, free = Use("wipe", {"table": "logs"}, "w0"), Use("note", {"text": "hi"}, "n0")
    work = job([*THREE, flagged, free])
    with Approver(gate, approve("pay"), approve("wipe")) as approver:
        run(work, can_use_tool=own, allowed_tools=["mcp__app__note"])
    assert (seen, approver.requests[0].arguments["to"]) == (["c1", "c2", "c3", "w0"], "eve")
    assert work.effects == ["pay 2 eve", "wipe logs", "note hi"]
    assert "too small" in work.told
    assert "not a PermissionResult" in work.told


def test_an_ask_rule_reaches_your_can_use_tool_for_an_allowed_tool(job, run, ledger):
    from claude_agent_sdk import PermissionResultDeny

    async def own(name, given, context):
        return PermissionResultDeny(message="not today")

    work = job([Use("wipe", {"table": "logs"})])
    run(work, can_use_tool=own, allowed_tools=["mcp__app__wipe"])
    assert (work.effects, "not today" in work.told) == ([], True)
    assert [call.state for call in calls(ledger)] == ["cancelled"]


def test_options_are_gated_once(gate):
    from claude_agent_sdk import ClaudeAgentOptions

    from sayso.adapters.claude import gate_options

    with pytest.raises(sayso.InvalidInput, match="already gated"):
        gate_options(gate_options(ClaudeAgentOptions(), gate), gate)
