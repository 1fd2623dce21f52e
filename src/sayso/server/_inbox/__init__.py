"""The inbox: pages that the server renders, and the small scripts that keep them live."""

from fastapi import FastAPI
from starlette.staticfiles import StaticFiles

from . import (
    actions,
    embed,
    grants,
    notifications,
    pages,
    people,
    policy,
    review,
    signin,
    sso,
    undo,
)


def install(app: FastAPI) -> None:
    deciding = (pages, actions, review, embed)
    for module in (*deciding, signin, sso, people, grants, policy, notifications, undo):
        app.include_router(module.router, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[(__name__, "static"), ("sayso._card", "static")]))
