"""A real Chromium, from the PATH."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support import ROOT
from tests.support.node import node_modules

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def chromium():
    found = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    with sync_playwright() as playwright:
        # With none on the PATH, Playwright looks for its own and says how to get it.
        browser = playwright.chromium.launch(executable_path=found, args=_QUIET)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def in_an_instant(page):
    """Stop the page's clock, so that what happens inside is quick however slow the machine is."""
    page.evaluate("() => { const now = performance.now(); performance.now = () => now; }")
    yield
    page.evaluate("() => { delete performance.now; }")


def add_authenticator(page):
    """Give a page Chromium's virtual authenticator, whose owner always confirms."""
    devtools = page.context.new_cdp_session(page)
    devtools.send("WebAuthn.enable")
    traits = ("hasResidentKey", "hasUserVerification", "isUserVerified")
    options = {"protocol": "ctap2", "transport": "internal"} | dict.fromkeys(traits, True)
    devtools.send("WebAuthn.addVirtualAuthenticator", {"options": options})


def press_when_still(button):
    """Scroll to a button and then press it. One that has just moved takes no press."""
    button.hover()
    button.click()


def accessibility_faults(page):
    # A button that becomes enabled during the check would be judged by its dimmed colours.
    expect(page.locator('button[aria-disabled="true"]:visible')).to_have_count(0, timeout=20_000)
    page.evaluate((node_modules(ROOT / "tests/node") / "axe-core/axe.min.js").read_text())
    found = page.evaluate("async () => (await axe.run()).violations")
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    return [(each["id"], each["nodes"][0]["html"]) for each in serious]
