"""A bank chat with three transfer tools: in the browser, on the server and on an MCP server.

    uv run --with mcp --with openai examples/bank/app.py

For a real model, set BANK_MODEL to its name, with OPENAI_API_KEY and perhaps OPENAI_BASE_URL.
"""

import argparse
import os
import socket
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Annotated

import uvicorn
from accounts import ASK_ABOVE, Account
from fastapi import FastAPI, HTTPException, Request
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from mcp import Client, StdioServerParameters
from pydantic import BaseModel, Field
from scripted import scripted_model

import sayso
from sayso.mcp import add_tools
from sayso.protocols import BrowserApp, ChatServer, OpenAIChat

HERE = Path(__file__).parent
USER = "ana"  # a real app takes this from its own sign-in
INSTRUCTIONS = (
    "You are a bank's assistant. Send money with server_transfer, unless the user asks for the "
    "browser or MCP. Never ask for a confirmation yourself: the bank does that."
)
ANSWER_LOST = "My answer was lost. Check your transfers before you ask again."


class Transfer(BaseModel):
    amount: float
    to: str
    reference: str


def choose_model():
    if name := os.environ.get("BANK_MODEL"):
        from openai import AsyncOpenAI

        return OpenAIChat(AsyncOpenAI(), name)
    return scripted_model


def build(folder, port):
    account = Account(folder / "bank.db")
    gate = sayso.Gate(agent="bank")

    @gate.tool(ask=f"args.amount > {ASK_ABOVE}", summary="Send ${amount:,.2f} to {to}?")
    def server_transfer(amount: Annotated[float, Field(gt=0)], to: str) -> str:
        """Send dollars from the bank's server."""
        return account.send(amount, to, "server")

    @asynccontextmanager
    async def lifespan(_):
        arguments = [str(HERE / "mcp_server.py"), str(folder / "bank.db")]
        async with Client(StdioServerParameters(command=sys.executable, args=arguments)) as client:
            await add_tools(gate, client, server="bank", ask=False)  # it asks for itself
            print(f"The bank is open at http://127.0.0.1:{port}", flush=True)
            yield
        gate.close()

    chat = ChatServer(gate, choose_model(), instructions=INSTRUCTIONS)
    browser = BrowserApp(gate, origins=[f"http://127.0.0.1:{port}", f"http://localhost:{port}"])
    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])

    @app.post("/api/chat")
    async def answer(request: Request):
        # The page posts again if a post fails. Resuming a call is safe to repeat, since it has a
        # key. Answering a new message is not, since the model would make a second call.
        message_id = request.headers.get("x-new-message")
        if message_id and not account.is_new_message(message_id):
            return JSONResponse({"error": {"message": ANSWER_LOST}}, 409)
        return await chat.vercel(request, user=USER)

    @app.post("/api/chats/{chat_id}/token")
    def token(chat_id: str):
        return browser.token(chat=chat_id, user=USER)

    @app.get("/api/account")
    def statement():
        return account.statement()

    @app.post("/api/transfers")
    def transfer(order: Transfer):
        """The bank's ordinary API, which the browser's tool calls as the user could by hand."""
        try:
            return account.send(order.amount, order.to, "browser", order.reference)
        except ValueError as error:
            raise HTTPException(400, str(error)) from None

    app.mount("/sayso", browser)
    app.mount("/", StaticFiles(directory=HERE / "static", html=True))
    return app


def main():
    parser = argparse.ArgumentParser(description="A small bank chat.")
    parser.add_argument("--port", type=int, default=8000, help="0 picks a free one")
    parser.add_argument("--data", type=Path, default="bank-data", help="the folder for its data")
    options = parser.parse_args()
    port = options.port
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        sys.exit(f"Port {port} can't be used: {error.strerror}. Pass another with --port.")
    options.data.mkdir(parents=True, exist_ok=True)
    with listener, suppress(KeyboardInterrupt):
        app = build(options.data.resolve(), listener.getsockname()[1])
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=10)
        uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    main()
