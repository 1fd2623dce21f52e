"""From a decision to the next card, on a slow phone. See docs/performance.md.

uv run --group dev --group bench python benchmarks/inbox.py
"""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from statistics import median

from playwright.sync_api import sync_playwright
from report import Report

import sayso

PENDING, DECISIONS, SLOWDOWN = 1000, 30, 4
PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}
# From the press to the frame after the one that first has another card's buttons.
STOPWATCH = """() => {
  const root = document.querySelector("sayso-inbox")?.shadowRoot ?? document;
  const shown = () => root.querySelector(".request:has(.choices)")?.dataset.id;
  const before = shown();
  window.elapsed = new Promise((resolve) => addEventListener("click", ({ timeStamp }) => {
    const look = () => [before, undefined].includes(shown())
      ? requestAnimationFrame(look)
      : setTimeout(() => resolve(performance.now() - timeStamp));
    look();
  }, { once: true, capture: true }));
}"""
EMBED = """async (token) => {
  await import("/embed/inbox.js");
  document.body.replaceWith(document.createElement("body"));
  document.body.append(Object.assign(document.createElement("sayso-inbox"), { token }));
}"""


@contextmanager
def server(url):
    """A real `sayso serve`. Gives its sign-in link."""
    command = [sys.executable, "-m", "sayso", "serve", "--url", url, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            links = (re.search(r"http\S+signin\S+", line) for line in process.stdout)
            yield next(filter(None, links))[0]
        finally:
            process.terminate()


def decide(page, hold):
    devtools = page.context.new_cdp_session(page)
    devtools.send("Emulation.setCPUThrottlingRate", {"rate": SLOWDOWN})
    times = []
    for _ in range(DECISIONS):
        hold()
        page.wait_for_timeout(1000)  # a person reads the card
        page.evaluate(STOPWATCH)
        page.get_by_role("button", name="Approve", exact=True).tap()
        times.append(page.evaluate("elapsed"))
    page.close()
    return times


def next_card(folder, report):
    url = f"sqlite:///{folder}/ledger.db"
    with sayso.Gate(url) as gate, sync_playwright() as playwright:

        @gate.tool(ask=True, summary="Refund ${amount} for order {order}")
        def refund(order: int, amount: int, note: str) -> None:
            pass

        orders = iter(range(10**6))

        def hold():
            gate.run("refund", {"order": next(orders), "amount": 250, "note": "Arrived damaged"})

        for _ in range(PENDING):
            hold()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with server(url) as link:
            page = browser.new_page(**PHONE)
            page.goto(link)
            page.locator("#list a").first.tap()
            times = {"The inbox": decide(page, hold)}

            origin = link.partition("/signin")[0]
            page = browser.new_page(**PHONE)
            page.goto(f"{origin}/signin")
            page.evaluate(EMBED, gate.embed_token("ana", origin=origin))
            times["`<sayso-inbox>`"] = decide(page, hold)
        browser.close()
    rows = [(name, median(each), max(each)) for name, each in times.items()]
    report.table(("Press to next card, ms", "Median", "Slowest"), rows)
    for name, middle, _ in rows:
        report.target(f"{name.strip('`')}: press to next card, ms", middle, 200)


if __name__ == "__main__":
    Report.run((next_card,))
