"""The guides' examples run as written. Only `my_app`, with its model, is made up."""

import contextlib
import importlib
import re
import sys
from types import SimpleNamespace

import pytest

from sayso.testing import Approver, approve
from tests.adapters.drivers import Use
from tests.adapters.messages_endpoint import messages_endpoint
from tests.support import ROOT


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)


@pytest.mark.parametrize("way", [0, 1], ids=["waiting", "pausing"])
@pytest.mark.parametrize(
    "framework", ["openai_agents", "adk", "pydantic_ai", "langchain", "claude"]
)
def test_a_guide_s_example(framework, way, job, gate, tmp_path, monkeypatch, capsys):
    work = job([Use("pay", {"amount": 90})])
    driver = importlib.import_module(f"tests.adapters.drivers.{framework}")
    app, names = SimpleNamespace(pay=work.functions()[0]), {}
    monkeypatch.setitem(sys.modules, "my_app", app)
    monkeypatch.chdir(tmp_path)
    with contextlib.ExitStack() as stack:
        if framework == "claude":
            app.server = driver.server_of(work)
            stack.enter_context(messages_endpoint(driver.model(work), tmp_path))
        else:
            app.model = driver.model(work) if hasattr(driver, "model") else driver.Model(job=work)
        stack.enter_context(Approver(gate, approve("pay")))
        stack.callback(lambda: names["gate"].close())
        exec(examples(f"adapters/{framework.replace('_', '-')}.md")[way], names)
    assert work.effects == ["pay 90 bob"]
    assert "did pay 90 bob" in capsys.readouterr().out


@pytest.mark.parametrize("page", ["testing.md", "adapters/README.md"])
def test_an_example_that_needs_no_model(page):
    assert examples(page)
    for example in examples(page):
        names = {}
        exec(example, names)
        names["gate"].close()
