import asyncio
import importlib
import subprocess
import sys
from importlib import metadata

import pytest

import sayso
from sayso.adapters._bridge import Bridge
from tests.support import in_background


@pytest.mark.parametrize("extra", ["adk", "claude", "langchain", "openai-agents", "pydantic-ai"])
@pytest.mark.parametrize("installed", [None, "0.1.9"])
def test_a_missing_or_old_framework_names_what_to_install(monkeypatch, extra, installed):
    def version(package):
        if installed is None:
            raise metadata.PackageNotFoundError(package)
        return installed

    module = f"sayso.adapters.{extra.replace('-', '_')}"
    monkeypatch.setattr(metadata, "version", version)
    monkeypatch.delitem(sys.modules, module, raising=False)
    with pytest.raises(ImportError, match=rf"{installed or 'not installed'}.*\[{extra}\] extra"):
        importlib.import_module(module)


def test_no_framework_is_loaded_until_its_adapter_is():
    program = "import sys, sayso.adapters, sayso.testing; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"agents", "google.adk", "pydantic_ai", "langchain", "claude_agent_sdk"} & {*loaded}


@pytest.mark.parametrize(
    ("tools", "complaint"),
    [
        (["pay"], "must map names to options"),
        ({"pay": False}, "must map names to options"),
        ({"pay": {"gaurds": []}}, "Did you mean 'guards'"),
        ({"pay": {"ask": "args.amount >"}}, "ask:"),
        ({"pay": {"name": "other"}}, "the framework decides 'name'"),
    ],
)
def test_bad_declarations_are_refused_at_once(gate, tools, complaint):
    with pytest.raises(sayso.InvalidInput, match=complaint):
        Bridge(gate, False, tools)


def test_a_chat_is_ready_once_all_its_requests_are_answered(ledger, gate, transfer):
    first, second, _ = (gate.run("transfer", {"amount": 5000}, chat=chat) for chat in "aab")
    waiting = in_background(gate.ready, "a", wait=None)
    awaiting = in_background(asyncio.run, gate.aready("a", wait=60))
    ledger.deny(first)
    assert not gate.ready("a", wait=0.05)
    assert not waiting.done()
    ledger.approve(second)
    assert (waiting.result(60), awaiting.result(60), gate.ready("b")) == (True, True, False)


def test_a_chat_is_ready_once_its_request_expires(gate, define):
    define(gate, expires=0.2)
    gate.run("transfer", {"amount": 5000}, chat="a")
    assert gate.ready("a", wait=60)
