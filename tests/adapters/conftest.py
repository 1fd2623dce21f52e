import os
import sys
from pathlib import Path

import pytest

from sayso.testing import Approver
from tests.adapters.drivers import CHAT, Job

# Before any framework is imported, here and in the processes that tests start.
os.environ.update(
    OPENAI_AGENTS_DISABLE_TRACING="1",
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    OTEL_SDK_DISABLED="true",
)

THIRD_PARTY_WARNINGS = [
    r"ignore:\[EXPERIMENTAL\]:UserWarning",  # ADK, of its own confirmations
    "ignore:The `plugins` argument is deprecated:DeprecationWarning",  # ADK, of its own AgentTool
    "ignore:Accessing `.*` is deprecated; MCP SDK v2",  # FastMCP, of ADK, once both are imported
]


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            for warning in THIRD_PARTY_WARNINGS:
                item.add_marker(pytest.mark.filterwarnings(warning))


@pytest.fixture(autouse=True)
def receipts_verify(ledger):
    """Whatever a test did, it must leave a ledger that verifies."""
    yield
    assert ledger.verify().problems == ()


@pytest.fixture
def job(framework, gate, tmp_path):
    """Make an agent of `framework` whose model makes these turns of calls."""

    def job(*turns, **options):
        options.setdefault("gate", gate)
        return Job(framework, folder=tmp_path, turns=turns, **options)

    return job


@pytest.fixture
def bank(tmp_path):
    """The command line of an MCP server, whose effects a job counts as its own."""
    script = Path(__file__).with_name("bank_server.py")
    return {"command": sys.executable, "args": [str(script), str(tmp_path / "effects")]}


@pytest.fixture(params=["waiting", "pausing"])
def finish(request, job, gate):
    """Run an agent to its end in either way, with a person who gives exactly these answers."""

    def finish(turns, *answers, **options):
        agent = job(*turns, pause=request.param == "pausing", **options)
        asked, script = [], list(answers)
        if not agent.pause:
            with Approver(gate, *answers) as approver:
                assert agent.run() == "done"
            return agent, approver.requests
        state = agent.run()
        while state == "paused":
            now = [script.pop(0) for _ in gate.pending()]
            assert now, "it paused with nothing to ask"
            with Approver(gate, *now) as approver:
                assert gate.ready(CHAT, wait=60)
            asked += approver.requests
            state = agent.resume()
        assert script == []
        return agent, asked

    return finish
