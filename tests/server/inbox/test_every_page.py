"""Every page of the inbox, checked with axe-core. A new page is found in the app itself."""

import pytest

from tests.server.inbox.test_inbox import PHONE, hold
from tests.support.browser import accessibility_faults

NOT_PAGES = {
    *("/calls/{call_id}/receipt.json", "/manifest.webmanifest", "/worker.js", "/embed/{file}"),
    *("/signin/oidc", "/signin/oidc/callback"),
    *("/banners", "/queue/ids", "/insights/suggestions"),  # parts of other pages
}


def paths_of(app):
    for route in app.routes:
        for each in getattr(getattr(route, "original_router", None), "routes", ()):
            if "GET" in each.methods and "._inbox." in each.endpoint.__module__:
                yield each.path


@pytest.mark.parametrize("options", [{}, PHONE | {"color_scheme": "dark"}], ids=["wide", "phone"])
def test_no_page_has_a_serious_fault_or_scrolls_sideways(ledger, gate, transfer, visit, options):
    waiting, denied, granted = hold(gate, "ann", "ben", "cy", chat="t1")
    ledger.deny(denied, reason="wrong account")
    grant = ledger.person("ana").grant(granted.request.id)
    ledger.person("auditor").pause(tool="wipe*", reason="an incident")
    ids = {"request_id": waiting.request.id, "call_id": denied.call_id, "grant_id": grant.id}
    page = visit(ledger.link("root", "admin"), **options)
    paths = sorted(set(paths_of(ledger.app)) - NOT_PAGES)
    assert {"/", "/admin", "/policy"} < set(paths)
    faults = {}
    for path in paths:
        page.goto(ledger.url + path.format(**ids))
        faults[path] = accessibility_faults(page)
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            faults[path].append("it scrolls sideways")
    assert {path: found for path, found in faults.items() if found} == {}
