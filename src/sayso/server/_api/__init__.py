"""The HTTP API, with one module for each resource. A route only translates for the ledger."""

from fastapi import Depends, FastAPI

from sayso._contract.bodies import API
from sayso.server._auth.body import known_query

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
        app.include_router(module.router, prefix=API, dependencies=[Depends(known_query)])
    describe_api(app)
