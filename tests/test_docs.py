"""The manual's examples run, its reference is current, and it builds as a site."""

import functools
import http.server
import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest

import docgen
import sayso
from sayso._core.lifecycle.transitions import TRANSITIONS
from sayso.cli.parser import parse_arguments
from tests.support import ROOT, eventually, in_background, sayso_command
from tests.support.internals import parse_policy

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]

# Pages whose Python needs a model, a person or a second file, and the tests that supply them.
# The examples of every other page must run as they stand.
RUN_ELSEWHERE = {
    "README.md": "tests/test_docs.py",
    "docs/quickstart.md": "tests/test_docs.py",
    "docs/adapters/*": "tests/adapters/test_guides.py",
    "docs/testing.md": "tests/adapters/test_guides.py",
    "docs/browser.md": "tests/protocols/test_manual.py",
    "docs/chat.md": "tests/protocols/test_manual.py",
    "docs/two-phase.md": "tests/protocols/test_manual.py",
    "docs/notifications.md": "tests/notifications/test_commands.py",
    "docs/temporal.md": "tests/temporal/test_temporal.py",
    "docs/workers.md": "tests/cli/test_worker.py",
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def standalone_examples():
    elsewhere = {page for pattern in RUN_ELSEWHERE for page in ROOT.glob(pattern)}
    for page in PAGES:
        for number, example in enumerate(() if page in elsewhere else blocks(page, "python")):
            yield pytest.param(example, id=f"{page.stem}-{number}")


@pytest.mark.parametrize("example", list(standalone_examples()))
def test_a_python_example(ledger, example, tmp_path):
    subprocess.run([sys.executable, "-c", example], check=True, cwd=tmp_path)


@pytest.mark.parametrize(("pattern", "test"), RUN_ELSEWHERE.items())
def test_a_page_that_is_run_elsewhere_is_read_there(pattern, test):
    assert pattern.removeprefix("docs/").removesuffix("*") in (ROOT / test).read_text()


def test_the_readme_s_example(ledger):
    [example] = blocks("README.md", "python")
    with subprocess.Popen([sys.executable, "-c", example], stdout=subprocess.PIPE) as agent:
        [request] = eventually(ledger.pending)
        sayso_command("approve", request.id[:8], "--set", "amount=900")
        assert agent.stdout.read() == b"Sent 900 to bob\n"


def test_the_quick_start_prints_what_it_shows(ledger, tmp_path, monkeypatch):
    page = "docs/quickstart.md"
    monkeypatch.chdir(tmp_path)
    for name, language in (("pay.py", "python"), ("policy.toml", "toml")):
        [text] = blocks(page, language)
        Path(name).write_text(text)
    first, *steps = re.findall(r"^\$ (.*)\n([^$]*)", "".join(blocks(page, "console")), re.M)

    def start(line):
        program, *words = shlex.split(line)
        command = [sys.executable, *(["-m", "sayso"] if program == "sayso" else []), *words]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    with start(first[0]) as agent:
        try:
            assert agent.stderr.readline() == first[1]
            [request] = ledger.pending()
            for step in steps:
                line, shown = (text.replace("3f9c01ab", request.id[:8]) for text in step)
                if line.startswith("export "):
                    monkeypatch.setenv(*line.removeprefix("export ").split("="))
                else:
                    assert start(line).communicate()[0] == shown
            assert agent.communicate()[0] == "Sent 900 to bob\n"
        finally:
            agent.kill()
    assert "Verified 3 receipts" in sayso_command("verify").stdout


def test_the_http_guide_s_example(open_ledger):
    ledger = open_ledger("server")
    [example] = blocks("docs/http.md", "sh")
    example = example.replace("$SAYSO_URL", ledger.url).replace("\\\n", "")
    _, url, _, header, _, body = shlex.split(example)
    name, value = header.replace("$SAYSO_TOKEN", ledger.token_of("shop", "agent")).split(": ")
    reply = httpx.post(url, headers={name: value}, json=json.loads(body))
    assert reply.json()["state"] == "pending"
    assert [request.call_id for request in ledger.pending()] == [reply.json()["id"]]


def test_the_policy_examples_load():
    examples = [
        example for page in PAGES for example in blocks(page, "toml") if "[[rule]]" in example
    ]
    assert examples
    assert all(parse_policy(example, "example").rules for example in examples)


def test_the_commands_in_examples_exist():
    text = "".join(block for page in PAGES for block in blocks(page, "(?:sh|console)"))
    start = r"^(?:\$ |uv run |sudo -iu sayso |docker exec sayso )?sayso "
    commands = re.findall(rf"{start}([^#>|\n]+)", text.replace("\\\n", ""), re.M)
    assert len(commands) > 50
    for command in commands:
        assert parse_arguments(shlex.split(command)).handler


def test_the_architecture_names_every_state_and_layer():
    page = (DOCS / "architecture.md").read_text()
    assert [state for state in TRANSITIONS if state not in page] == ["proposed"]
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    layers = [set(re.findall(r"\w+", layer)) for layer in contracts["contracts"][0]["layers"]]
    rows = re.findall(r"^\| (`.*?`) \|", page.partition("## Layers")[2], re.M)
    assert [set(re.findall(r"\w+", row)) for row in rows] == layers


def source_path(path):
    return ROOT / path if path.startswith("tests/") else ROOT / "src/sayso" / path


def test_the_paths_that_the_architecture_names_exist():
    page = (DOCS / "architecture.md").read_text()
    paths = set(re.findall(r"`(\w+/[\w./]*)`", page)) - {"src/sayso/"}
    assert len(paths) > 40
    assert [path for path in paths if not source_path(path).exists()] == []


def test_the_architecture_says_where_each_name_is_defined():
    page = (DOCS / "architecture.md").read_text()
    places = re.findall(r"`([\w.]+)`\s+in\s+`([\w/]+\.py)`", page)
    assert len(places) > 20
    for dotted, path in places:
        for name in dotted.split("."):
            definition = rf"^(\s*def |class )?{name}\b"
            assert re.search(definition, source_path(path).read_text(), re.M), (dotted, path)


def test_ci_runs_the_readme_s_test_command():
    [command] = re.findall(r"^uv run .*pytest[^#]*?(?= +#)", blocks("README.md", "sh")[0], re.M)
    assert f"\n{command} " in (ROOT / ".ci/run").read_text()


@pytest.mark.parametrize("page", docgen.PAGES, ids=lambda page: page.name)
def test_the_reference_is_current(page):
    is_current = page.read_text("utf-8") == docgen.render(page)
    assert is_current, f"{page.name} is stale. Run: uv run --group dev python -m docgen"


def test_the_table_of_settings_is_complete():
    source = "".join(file.read_text() for file in Path(sayso.__file__).parent.rglob("*.py"))
    read = set(re.findall(r"[\"$](SAYSO_[A-Z_]*[A-Z])\b", source))
    read -= {"SAYSO_TITLE", "SAYSO_BODY"}  # set for a desktop notice's script, and never read
    read |= {  # these names are put together from their flags'
        f"SAYSO_{name.upper()}" + "S" * name.endswith("_group")
        for name in vars(parse_arguments(["serve"]))
        if name.startswith("oidc_")
    }
    table = (DOCS / "reference/settings.md").read_text()
    assert sorted(re.findall(r"^\| `(SAYSO_\w+)`", table, re.M)) == sorted(read)


def test_links_lead_to_files_that_the_reader_has():
    """The site holds only docs/, and its build checks only links to pages."""
    dead = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            target, within = (page.parent / link).resolve(), DOCS if page != PAGES[0] else ROOT
            if not (target.exists() and target.is_relative_to(within.resolve())):
                dead.append((page.name, link))
    assert dead == []


def test_every_page_is_in_the_site_s_menu():
    listed = re.findall(r'"(\S+\.md)"', (ROOT / "zensical.toml").read_text())
    assert sorted(DOCS / page for page in listed) == PAGES[1:]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A strict build, which fails on a dead link or anchor."""
    folder = tmp_path_factory.mktemp("manual")
    shutil.copytree(DOCS, folder / "docs")
    shutil.copy(ROOT / "zensical.toml", folder)
    command = [sys.executable, "-m", "zensical", "build", "--strict"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, re.sub(r"\x1b\[[\d;]*m", "", done.stdout + done.stderr)
    return folder / "site"


def test_the_site_loads_nothing_from_elsewhere(site):
    pages = list(site.rglob("index.html"))
    assert len(pages) == len(PAGES[1:])
    outside = re.compile(r'<(?:script|link|img|iframe)\b[^>]*="(?:https?:)?//[^>]*')
    assert [tag for page in pages for tag in outside.findall(page.read_text())] == []


def test_the_site_fits_a_phone_and_asks_only_its_own_server(site):
    from tests.support.browser import chromium

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site)
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
        chromium() as browser,
    ):
        in_background(server.serve_forever)
        origin, outside = f"http://127.0.0.1:{server.server_port}/", []
        page = browser.new_page(viewport={"width": 390, "height": 844})
        page.route(
            lambda url: not url.startswith(origin),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        try:
            for path in ("", "protection/", "reference/settings/"):
                assert page.goto(origin + path, wait_until="networkidle").ok
                assert page.evaluate("document.documentElement.scrollWidth") <= 390
        finally:
            server.shutdown()
    assert outside == []
