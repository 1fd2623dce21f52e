"""A help desk with two customers. Start it with:

uv run --extra pydantic-ai examples/helpdesk/app.py
"""

import argparse
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import uvicorn
from agent import build_agent
from fastapi import Body, Depends, FastAPI, Header, HTTPException, Request
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.staticfiles import StaticFiles
from store import Store

import sayso
from sayso.server import create_app

HERE = Path(__file__).parent


def build(folder):
    store = Store(folder / "desk.db")
    url = os.environ.get("SAYSO_URL") or f"sqlite:///{folder}/ledger.db"
    gate = sayso.Gate(url, agent="helpdesk", policy=HERE / "policy.toml")
    turn = build_agent(gate, store)
    app = FastAPI(lifespan=gate.lifespan, openapi_url=None)  # the lifespan calls `go_on`
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])

    def signed_in(x_staff: Annotated[str, Header()]):
        """A real product takes the person, and so the tenant, from its own sign-in."""
        for person in store.staff():
            if person["id"] == x_staff:
                return person
        raise HTTPException(401, "Nobody of that name works here.")

    Person = Annotated[dict, Depends(signed_in)]

    def scope_of(person):
        """Each person has one chat, which has their own name."""
        context = {"limit": person["refund_limit"]}
        return gate.scope(
            tenant=person["customer"], user=person["id"], chat=person["id"], context=context
        )

    @app.get("/api/staff")
    def staff():
        return store.staff()

    @app.get("/api/desk")
    def desk(person: Person):
        customer = person["customer"]
        return {
            "messages": store.messages(customer, person["id"]),
            "refunds": store.refunds(customer),
        }

    @app.post("/api/messages")
    async def send(person: Person, text: Annotated[str, Body(embed=True, max_length=2000)]):
        with scope_of(person):
            if not await gate.aready(person["id"]):
                raise HTTPException(409, "This chat is waiting for a manager.")
            store.say(person["customer"], person["id"], "you", text)
            await turn(person["customer"], person["id"], user_prompt=text)

    @app.get("/api/inbox-token")
    def inbox_token(person: Person, request: Request):
        """The help desk says who this is. Sayso then shows only what they may decide."""
        return gate.embed_token(
            person["id"],
            groups=[person["role"]],
            tenant=person["customer"],
            origin=str(request.base_url),
        )

    app.mount("/sayso", create_app(url, policy=HERE / "policy.toml"))
    app.mount("/", StaticFiles(directory=HERE / "static", html=True))
    return app


def main():
    parser = argparse.ArgumentParser(description="A small help desk with two customers.")
    parser.add_argument("--port", type=int, default=8000, help="0 picks a free one")
    parser.add_argument(
        "--data", type=Path, default="helpdesk-data", help="the folder for its data"
    )
    options = parser.parse_args()
    try:
        listener = socket.create_server(("127.0.0.1", options.port))
    except OSError as error:
        sys.exit(f"Port {options.port} can't be used: {error.strerror}. Pass another with --port.")
    options.data.mkdir(parents=True, exist_ok=True)
    with listener, suppress(KeyboardInterrupt):
        app = build(options.data.resolve())
        print(f"The help desk is open at http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=5)).run(
            [listener]
        )


if __name__ == "__main__":
    main()
