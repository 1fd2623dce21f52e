"""The examples in the manual's pages on chats, the browser and two-phase tools."""

import re
import subprocess
import sys

from playwright.sync_api import expect
from starlette.responses import HTMLResponse

from sayso.protocols import propose
from tests.protocols.support import ANA, TRANSFER, call, serving, user
from tests.support import ROOT


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def load(source, stack):
    names = {}
    exec(source, names)
    stack.callback(names["gate"].close)
    return names


def test_the_chat_server(js, provider, stack, monkeypatch):
    monkeypatch.setattr("openai.AsyncOpenAI", lambda: provider.client)
    provider.replies = [[TRANSFER]]
    url = stack.enter_context(serving(lambda _: load(blocks("chat.md", "python")[0], stack)["app"]))
    js("openChat", major=7, url=f"{url}/api/chat")
    [part] = js("send", text="Pay Bob")["tools"]
    [part] = js("answer", id=part["approval"]["id"], approved=True)["tools"]
    assert part["output"] == "Sent 5000 to bob"


def test_your_own_loop():
    subprocess.run([sys.executable, "-c", blocks("chat.md", "python")[1]], check=True)


def test_two_phase_tools():
    subprocess.run([sys.executable, "-c", "".join(blocks("two-phase.md", "python"))], check=True)


def test_the_browser_module(browser, stack):
    [source], [html], names = blocks("browser.md", "python"), blocks("browser.md", "html"), {}

    def build(url):
        names.update(load(source.replace("http://127.0.0.1:8000", url), stack))
        names["app"].add_route("/", lambda _: HTMLResponse(html))
        return names["app"]

    url = stack.enter_context(serving(build))
    with browser.new_page() as page:
        page.goto(url)
        tools, reply = page.evaluate("sayso.tools()"), [call("rename", title="Mine")]
        [request] = propose(names["gate"], [user()], reply, **ANA, browser_tools=tools).pending
        page.evaluate("id => sayso.approve(id)", request.id)
        expect(page).to_have_title("Mine", timeout=30_000)
