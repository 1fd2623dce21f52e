"""The test's side of `oauth_server.py`, and a browser that only follows redirects."""

import sys

import httpx2
import pytest

from tests.mcp.support import HERE, serving

_FOLLOW = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])"
BROWSER = f"{sys.executable} -S -c 'exec(bytes.fromhex(\"{_FOLLOW.encode().hex()}\"))' %s"


class Bank:
    def __init__(self, url):
        self.url, self.origin = url, url.removesuffix("/mcp")

    def set(self, **changes):
        httpx2.post(f"{self.origin}/test", json=changes, verify=False).raise_for_status()

    def get(self, name):
        return httpx2.get(f"{self.origin}/test", verify=False).json()[name]


@pytest.fixture(scope="session")
def bank_server():
    with serving(sys.executable, HERE / "oauth_server.py") as process:
        yield Bank(process.url)


@pytest.fixture
def bank(bank_server, monkeypatch):
    """A remote server behind OAuth, and a browser that signs in to it."""
    monkeypatch.setenv("BROWSER", BROWSER)
    bank_server.set(reset=True)
    return bank_server
