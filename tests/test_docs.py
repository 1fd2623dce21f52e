"""The manual's examples run, and its links lead somewhere."""

import re
import subprocess
import sys

import pytest

from sayso._core.transitions import TRANSITIONS
from sayso._policy.parsing import parse_policy
from sayso.cli.parser import parse_arguments
from tests.support import ROOT, eventually, sayso_command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def test_the_readme_s_first_example(ledger):
    with subprocess.Popen(
        [sys.executable, "-c", blocks("README.md", "python")[0]], stdout=subprocess.PIPE
    ) as agent:
        [request] = eventually(ledger.pending)
        sayso_command("approve", request.id[:8], "--set", "amount=900")
        assert agent.stdout.read() == b"Sent 900 to bob\n"


@pytest.mark.parametrize(
    "example",
    blocks("docs/python.md", "python")
    + blocks("docs/server.md", "python")
    + blocks("docs/grants.md", "python"),
    ids=lambda text: text[-30:],
)
def test_a_python_example(ledger, example):
    subprocess.run([sys.executable, "-c", example], check=True)


def test_the_policy_examples_load():
    examples = [
        example for page in PAGES for example in blocks(page, "toml") if "[[rule]]" in example
    ]
    assert examples
    assert all(parse_policy(example, "example").rules for example in examples)


def test_the_commands_in_examples_exist():
    import shlex

    lines = [
        line
        for page in PAGES
        for block in blocks(page, "(?:sh|console)")
        for line in block.splitlines()
    ]
    commands = [
        found[1] for line in lines if (found := re.match(r"(?:\$ |uv run )?sayso ([^#>|]+)", line))
    ]
    assert len(commands) > 10
    for command in commands:
        assert parse_arguments(shlex.split(command)).handler


def test_every_state_is_explained():
    page = (ROOT / "docs/architecture.md").read_text()
    assert [state for state in TRANSITIONS if state not in page] == ["proposed"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
