"""The inbox: pages that the server renders, and the small scripts that keep them live."""

from pathlib import Path

from fastapi import FastAPI
from starlette.staticfiles import StaticFiles

from . import account, actions, admin, grants, notifications, pages, policy, signin, sso, undo


def install(app: FastAPI) -> None:
    modules = pages, actions, signin, sso, account, admin, grants, policy, notifications, undo
    for module in modules:
        app.include_router(module.router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
