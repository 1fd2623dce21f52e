"""The guide and the example chat, as a newcomer runs them: from the packed client."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import ROOT, eventually
from tests.support.browser import accessibility_faults, chromium
from tests.support.node import node_modules
from tests.support.typescript import CLIENT, environment, run

QUIETLY = ["--no-audit", "--no-fund", "--ignore-scripts", "--prefer-offline"]
TSC = [CLIENT / "node_modules/.bin/tsc", "--strict", "--module", "nodenext"]

# For each example after the first: the file to run, how often it asks, and what it prints.
RUNS = {
    "ai-wait.ts": ("ai-wait.ts", 1, "Sent 90 to Bob"),
    "route.ts": ("use-route.ts", 1, "Sent 90 to Bob"),
    "agents.ts": ("agents.ts", 1, "Sent 90 to Bob"),
    "loop.ts": ("loop.ts", 1, "Sent 90 to Bob"),
    "refund.ts": ("refund.ts", 2, "Refunded 250, and mailed the customer"),
}


def examples(page):
    blocks = re.findall(r"^```ts\n(.*?)^```", page.read_text(), re.M | re.S)
    return {block.split()[1]: block for block in blocks}


GUIDE = examples(ROOT / "docs/typescript.md")


@pytest.fixture
def ledger(open_ledger, monkeypatch):
    ledger = open_ledger("server")
    monkeypatch.setenv("SAYSO_TOKEN", ledger.token_of("shop", "agent"))
    return ledger


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A copy of the client and the example, in which `npm pack` has run."""
    clone = tmp_path_factory.mktemp("clone")
    for path in ("clients/typescript", "examples/chat-typescript"):
        built = shutil.ignore_patterns("node_modules", "dist", "*.tgz")
        shutil.copytree(ROOT / path, clone / path, ignore=built)
    (clone / "clients/typescript/node_modules").symlink_to(node_modules(CLIENT))
    run("npm", "pack", cwd=clone / "clients/typescript")
    return clone


def install(clone, folder, *packages):
    """Install the tarball. The other packages are links to the client's, which saves a minute."""
    (folder / "package.json").write_text('{"type": "module"}')
    [tarball] = clone.glob("clients/typescript/*.tgz")
    assert tarball.name in (ROOT / "docs/typescript.md").read_text()
    run("npm", "install", *QUIETLY, tarball, cwd=folder)
    for name in packages:
        (folder / "node_modules" / name).symlink_to(CLIENT / "node_modules" / name)


@contextmanager
def started(*command, node=22, **options):
    options |= {"env": environment(node), "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_the_tarball_runs_the_first_example_on_node_20_with_full_types(clone, ledger, tmp_path):
    folder = tmp_path / "empty"
    folder.mkdir()
    install(clone, folder, "zod")
    example = GUIDE["pay.ts"]
    assert examples(CLIENT / "README.md") == examples(ROOT / "README.md") == {"pay.ts": example}
    (folder / "pay.ts").write_text(example)
    # Each of these is an error only if the types reach that place.
    mistakes = [
        'transfer({ amount: "5", to: "bob" });',
        'const sent: number = await transfer({ amount: 5, to: "bob" });',
        'gate.tool({ name: "a", input: z.object({ a: z.number() }), execute: ({ b }) => 1 });',
        'gate.tool({ name: "b", input: z.object({ a: z.null() }), execute() {}, asks: true });',
        '(await gate.run("transfer")).state === "sent";',
    ]
    marked = "".join(f"// @ts-expect-error\n{line}\n" for line in mistakes)
    (folder / "mistakes.ts").write_text(example + marked)
    run(*TSC, "pay.ts", "mistakes.ts", cwd=folder)
    screen, terminal = os.openpty()
    with (
        os.fdopen(screen) as shown,
        os.fdopen(terminal) as stderr,
        started("node", "pay.js", cwd=folder, node=20, stderr=stderr) as agent,
    ):
        assert f"Waiting for approval. The inbox is at {ledger.url}" in shown.readline()
        [request] = eventually(ledger.pending)
        assert request.summary == "Send 5000 to bob"
        ledger.approve(request, args={"amount": 900})
        assert agent.communicate()[0] == "Sent 900 to bob\n"


def test_the_other_examples(clone, ledger, tmp_path):
    assert list(GUIDE) == ["pay.ts", *RUNS]
    folder = shutil.copytree(Path(__file__).parent / "app", tmp_path / "app")
    install(clone, folder, "zod", "ai", "@openai", "@types")
    for name, example in GUIDE.items():
        (folder / name).write_text(example)
    flags = ["--noEmit", "--allowImportingTsExtensions", "--skipLibCheck", "--types", "node"]
    run(*TSC, *flags, *GUIDE, cwd=folder)
    for file, questions, printed in RUNS.values():
        with started("node", file, cwd=folder) as agent:
            for _ in range(questions):
                [request] = eventually(ledger.pending)
                edit = {"args": {"amount": 90}} if request.name == "transfer" else {}
                ledger.approve(request, **edit)
            assert printed in agent.communicate()[0], file


def test_the_example_chat(clone, ledger, monkeypatch):
    folder = clone / "examples/chat-typescript"
    run("npm", "ci", *QUIETLY, cwd=folder)
    run("npm", "run", "types", cwd=folder)
    monkeypatch.setenv("PORT", "0")
    with started("node", "server.ts", cwd=folder) as server, chromium() as browser:
        page = browser.new_page()
        page.goto(server.stdout.readline().split()[-1])

        def send(text):
            page.get_by_label("Message").fill(text)
            page.get_by_role("button", name="Send").click()

        def sees(text):
            expect(page.get_by_text(text)).to_be_visible(timeout=30_000)

        send("Send $20 to Eve")
        sees("Sent $20 to Eve.")
        send("Send $250 to Bob")
        sees("waits for an answer")
        assert accessibility_faults(page) == []
        ledger.approve(*ledger.pending(), args={"amount": 90})
        sees("Sent $90 to Bob.")
        send("Send $300 to Ann")
        ledger.deny(*eventually(ledger.pending), reason="Not today")
        sees("Not today")
        send("Send $400 to Kim")
        sees("waits for an answer")
        page.route("**/api/chat", lambda route: route.abort(), times=1)
        page.get_by_role("button", name="Cancel").click()
        sees("the user said no")
        assert ledger.pending() == []
