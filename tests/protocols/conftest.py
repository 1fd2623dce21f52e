from contextlib import ExitStack, closing

import pytest
from openai import AsyncOpenAI
from starlette.applications import Starlette

from sayso.protocols import ChatServer
from tests.protocols.support import Clients, Model, Provider, chat_routes, serving


@pytest.fixture(autouse=True)
def receipts_verify(ledger):
    """Whatever a test did, it must leave a ledger that verifies."""
    yield
    assert ledger.verify().problems == ()


@pytest.fixture
def stack(ledger):
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def model():
    return Model()


@pytest.fixture
def serve(gate, stack):
    """Start a chat server, and return its URL."""

    def serve(model, **options):
        routes = chat_routes(ChatServer(gate, model, **options))
        return stack.enter_context(serving(lambda _: Starlette(routes=routes)))

    return serve


@pytest.fixture
def provider(stack):
    provider = Provider()
    provider.url = stack.enter_context(serving(provider.app))
    provider.client = AsyncOpenAI(
        base_url=provider.url, api_key="test", default_headers={"connection": "close"}
    )
    return provider


@pytest.fixture(scope="module")
def js():
    with closing(Clients()) as clients:
        yield clients
