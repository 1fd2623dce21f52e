import pytest

from tests.support.browser import chromium


@pytest.fixture
def ledger(request, open_ledger):
    return open_ledger(getattr(request, "param", "server"))


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Open a URL in a fresh browser. A script's error, or a breach of the CSP, fails the test."""
    from playwright.sync_api import expect

    expect.set_options(timeout=20_000)
    contexts, problems = [], []

    def visit(url, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on(
            "console",
            lambda line: "Content Security Policy" in line.text and problems.append(line.text),
        )
        page.goto(url)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert problems == []
