import asyncio
import subprocess
import sys

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter


@pytest.fixture
def tracer(monkeypatch):
    """With `.finished()`: the spans so far, by name."""
    monkeypatch.delenv("OTEL_SDK_DISABLED", raising=False)  # set for the frameworks
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)  # the setter works once a process
    tracer = provider.get_tracer("agent")
    tracer.all = exporter.get_finished_spans
    tracer.finished = lambda: {span.name: span for span in tracer.all()}
    return tracer


@pytest.mark.parametrize("kind", ["sqlite", "server"])
def test_a_run_elsewhere_joins_the_trace_that_made_the_call(open_ledger, tracer, kind):
    ledger = open_ledger(kind)
    agent, worker = ledger.gate(), ledger.gate()
    for gate in (agent, worker):

        @gate.tool
        async def pay(to: str):
            with tracer.start_as_current_span("bank"):
                await asyncio.sleep(0)

    with tracer.start_as_current_span("turn"):
        held = asyncio.run(agent.arun("pay", {"to": "hush"}))
    decided_at = ledger.approve(held).decisions[0].decided_at
    with tracer.start_as_current_span("poll"):
        assert asyncio.run(worker.aresume(held.call_id)).state == "succeeded"

    spans = tracer.finished()
    turn, wait, run = spans["turn"], spans["sayso.wait pay"], spans["sayso.run pay"]
    assert wait.parent.span_id == run.parent.span_id == turn.context.span_id
    assert spans["bank"].parent.span_id == run.context.span_id
    assert spans["bank"].context.trace_id == turn.context.trace_id
    assert [link.context.span_id for link in run.links] == [spans["poll"].context.span_id]
    assert wait.start_time / 1e9 == pytest.approx(held.request.created_at.timestamp(), abs=1e-3)
    assert wait.end_time / 1e9 == pytest.approx(decided_at.timestamp(), abs=1e-3)
    assert "hush" not in "".join(span.to_json() for span in spans.values())


def test_a_denial_is_one_wait_and_a_failure_shows_only_its_type(ledger, gate, transfer, tracer):
    @gate.tool(ask=False)
    def fail():
        raise KeyError("hush")

    held = gate.run("transfer", {"amount": 5000})
    ledger.deny(held)
    for _ in range(2):
        gate.resume(held.call_id)
    gate.run("fail", {})
    wait, run = (span for span in tracer.all() if span.name.startswith("sayso."))
    assert wait.attributes["sayso.request.state"] == "denied"
    assert (run.attributes["error.type"], run.status.is_ok) == ("KeyError", False)
    assert "hush" not in run.to_json()
    assert not trace.get_current_span().get_span_context().is_valid


def test_a_program_that_does_not_trace_never_loads_it(ledger):
    program = (
        "import sys, sayso; sayso.Gate().tool(lambda: 1, name='one', ask=False)();"
        "assert 'opentelemetry' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
