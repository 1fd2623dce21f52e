"""The HTTP API, with one module for each resource. A route only translates for the ledger."""

from fastapi import FastAPI

from . import (
    audit,
    calls,
    channels,
    chats,
    events,
    grants,
    parking,
    people,
    policy,
    requests,
    runs,
    workers,
)
from .openapi import describe_api


def install(app: FastAPI) -> None:
    for module in (
        runs,
        calls,
        requests,
        chats,
        events,
        people,
        grants,
        policy,
        audit,
        workers,
        parking,
        channels,
    ):
        # With `include_router`, FastAPI would match each request against these routes twice.
        app.router.routes += module.router.routes
    describe_api(app)
