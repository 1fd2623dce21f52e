"""A help desk with two customers. Start it with:

uv run --extra pydantic-ai examples/helpdesk/app.py
"""

import argparse
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import uvicorn
from agent import build_agent
from fastapi import Body, Depends, FastAPI, Header, HTTPException
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.staticfiles import StaticFiles
from store import Store

import sayso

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
        waiting = gate.pending(tenant=customer) if person["role"] == "manager" else []
        return {
            "messages": store.messages(customer, person["id"]),
            "refunds": store.refunds(customer),
            "requests": [
                {"id": each.id, "summary": each.summary, "user": each.user} for each in waiting
            ],
        }

    @app.post("/api/messages")
    async def send(person: Person, text: Annotated[str, Body(embed=True, max_length=2000)]):
        with scope_of(person):
            if not await gate.aready(person["id"]):
                raise HTTPException(409, "This chat is waiting for a manager.")
            store.say(person["customer"], person["id"], "you", text)
            await turn(person["customer"], person["id"], user_prompt=text)

    @app.post("/api/requests/{request_id}/{verdict}")
    def decide(person: Person, request_id: str, verdict: Literal["approve", "deny"]):
        """Sayso refuses another customer's request, and anyone whom the `Ask` did not name."""
        with gate.scope(tenant=person["customer"]):
            try:
                (gate.approve if verdict == "approve" else gate.deny)(request_id, by=person["id"])
            except sayso.Error as error:
                raise HTTPException(400, str(error)) from None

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
        uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1)).run(
            [listener]
        )


if __name__ == "__main__":
    main()
