"""The guides' examples run as written. Only `my_app`, with its model, is made up."""

import asyncio
import contextlib
import functools
import importlib
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from sayso._gate.flow import awaited
from sayso.testing import Approver, approve
from tests.adapters.drivers import Use
from tests.adapters.messages_endpoint import messages_endpoint
from tests.support import ROOT, soon


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)


@pytest.fixture(params=["openai_agents", "adk", "pydantic_ai", "langchain", "claude"])
def framework(request):
    return request.param


@pytest.fixture
def work(framework, job, tmp_path, monkeypatch):
    """The job behind `my_app`, whose model pays twice, in two turns."""
    work = job([Use("pay", {"amount": 90})], [Use("pay", {"amount": 5}, "c1")])
    driver = importlib.import_module(f"tests.adapters.drivers.{framework}")
    app = SimpleNamespace(pay=work.functions()[0])
    monkeypatch.setitem(sys.modules, "my_app", app)
    monkeypatch.chdir(tmp_path)
    with contextlib.ExitStack() as stack:
        if framework == "claude":
            app.server = driver.server_of(work)
            stack.enter_context(messages_endpoint(driver.model(work), tmp_path))
        else:
            app.model = driver.model(work) if hasattr(driver, "model") else driver.Model(job=work)
        yield work


@contextlib.contextmanager
def started(framework, number):
    """Run one of a guide's examples afresh, as a new process would, and give its names."""
    names = {}
    try:
        exec(examples(f"adapters/{framework.replace('_', '-')}.md")[number], names)
        yield names
    finally:
        names["gate"].close()
        if "graph" in names:
            names["graph"].checkpointer.conn.close()


def test_a_guide_s_example_of_waiting(framework, work, gate, capsys):
    with Approver(gate, approve("pay"), approve("pay")), started(framework, 0):
        assert work.effects == ["pay 90 bob", "pay 5 bob"]
    assert "did pay 90 bob" in capsys.readouterr().out


def parked(ledger):
    with ledger.connect() as connection:
        return [run.status for run in connection.parking.list()]


async def serve(gate, ledger):
    async with gate.lifespan():
        await soon(lambda: ledger.pending() or parked(ledger) in ([], ["stuck"]))


def test_a_guide_s_example_pauses_and_goes_on_after_each_restart(framework, work, ledger, capsys):
    with started(framework, 1) as app:
        asyncio.run(awaited(app["start"]("chat-1", "Pay Bob")))
    for _ in range(2):
        [request] = ledger.pending(chat="chat-1")
        assert parked(ledger) == ["waiting"]
        ledger.approve(request)
        with started(framework, 1) as app:
            asyncio.run(serve(app["gate"], ledger))
    assert (work.effects, parked(ledger)) == (["pay 90 bob", "pay 5 bob"], [])
    assert capsys.readouterr().out.count("did pay 5 bob") == 1


def pause_for_another_reason(framework, monkeypatch):
    """Make the call of `pay` pause in the framework's own way."""
    app = sys.modules["my_app"]

    def pay(amount: int):
        """Pay."""
        if framework == "langchain":
            importlib.import_module("langgraph.types").interrupt("Which account? sayso")
        if framework == "pydantic_ai":
            raise importlib.import_module("pydantic_ai").CallDeferred

    async def defer(*_):
        output = {"hookEventName": "PreToolUse", "permissionDecision": "defer"}
        return {"hookSpecificOutput": output}

    app.pay = pay
    if framework == "adk":
        app.pay = importlib.import_module("google.adk.tools").LongRunningFunctionTool(pay)
        # ADK doesn't pause for such a tool after a confirmation, so it must not ask.
        Path("allow.toml").write_text('[[rule]]\nname = "pay"\ntool = "pay"\neffect = "allow"')
        monkeypatch.setenv("SAYSO_POLICY", "allow.toml")
    if framework == "claude":
        import claude_agent_sdk as sdk

        import sayso.adapters.claude  # noqa: F401 (it must see the real class)

        hooks = {"PreToolUse": [sdk.HookMatcher(hooks=[defer])]}
        options = functools.partial(sdk.ClaudeAgentOptions, hooks=hooks)
        monkeypatch.setattr(sdk, "ClaudeAgentOptions", options)


@pytest.mark.parametrize("framework", ["adk", "pydantic_ai", "langchain", "claude"])
def test_a_guide_s_example_parks_only_for_sayso(framework, work, ledger, monkeypatch, capsys):
    pause_for_another_reason(framework, monkeypatch)
    with started(framework, 1) as app:
        asyncio.run(awaited(app["start"]("chat-1", "Pay Bob")))
        for request in ledger.pending():
            ledger.approve(request)
        asyncio.run(serve(app["gate"], ledger))
    assert parked(ledger) == []
    assert re.search("asks:|waits for:|Deferred:", capsys.readouterr().out)


@pytest.mark.parametrize("page", ["testing.md", "adapters/README.md"])
def test_an_example_that_needs_no_model(page):
    assert examples(page)
    for example in examples(page):
        names = {}
        exec(example, names)
        names["gate"].close()
