"""One agent with the same tools and the same scripted model, in each framework.

A driver module has `async def run(job, state, resuming)`. It builds its agent afresh, keeps all
that outlives a run in the folder `state`, and returns whether the run paused.
"""

import asyncio
import dataclasses
import importlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import sayso
from tests.support import ROOT, in_background

CHAT = "chat-1"


class Use(NamedTuple):
    """A tool call by the model. `arguments` may be JSON text."""

    name: str
    arguments: Any
    id: str = "c0"

    @property
    def text(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclasses.dataclass
class Job:
    framework: str
    gate: sayso.Gate
    folder: Path
    turns: Any
    pause: bool = False
    tools: dict | None = None
    nested: Any = ()  # the turns of the agent behind the `helper` tool
    chat: str = CHAT
    decorate: dict | None = None  # options with which `pay` is a `gate.tool` as well
    asks_in_mid_run: bool = False  # as a `gate.tool`
    more: Any = ()  # further functions to give the agent as tools
    server: str | None = None  # the URL of an MCP server whose tools the agent has as well
    says: str = ""  # what the model writes before its calls
    heard: list = dataclasses.field(default_factory=list)  # tool results, as the model last saw

    @property
    def options(self):
        return {"pause": self.pause, "tools": self.tools}

    @property
    def told(self):
        return "\n".join(self.heard)

    @property
    def effects(self):
        log = self.folder / "effects"
        return log.read_text().splitlines() if log.exists() else []

    def functions(self):
        """`wipe` is the one that each driver gives its framework's approval flag."""

        def act(effect):
            with (self.folder / "effects").open("a") as log:
                log.write(f"{effect}\n")
            return f"did {effect}"

        def pay(amount: int, to: str = "bob") -> str:
            """Pay someone."""
            done = act(f"pay {amount} {to}")
            if to == "crash":
                os.kill(os.getpid(), signal.SIGKILL)
            if to == "nobody":
                raise LookupError("no such account")
            return done

        def note(text: str) -> str:
            """Post a note."""
            return act(f"note {text}")

        def wipe(table: str) -> str:
            """Empty a table."""
            return act(f"wipe {table}")

        if self.asks_in_mid_run:
            plain = pay

            def pay(ctx: sayso.Context, amount: int, to: str = "bob") -> str:
                """Pay someone."""
                return plain(amount, ctx.request_approval("To whom?", payload=to).payload)

        return pay if self.decorate is None else self.gate.tool(pay, **self.decorate), note, wipe

    def next_turn(self, number, results, nested=False):
        """What the model does after `number` turns of its own. With no calls, it is done."""
        if not nested:
            self.heard = [str(result) for result in results]
        turns = self.nested if nested else self.turns
        return [Use(*use) for use in turns[number]] if number < len(turns) else []

    async def arun(self, resuming=False):
        """Only a run that pauses replaces the saved state, so that can be resumed many times."""
        driver = importlib.import_module(f"{__name__}.{self.framework}")
        saved = self.folder / f"saved-{self.framework}"
        state = Path(tempfile.mkdtemp(dir=self.folder))
        if resuming:
            shutil.copytree(saved, state, dirs_exist_ok=True)
        with self.gate.scope(chat=self.chat, user="u1"):
            paused = await driver.run(self, state, resuming)
        if paused:
            shutil.rmtree(saved, ignore_errors=True)
            shutil.copytree(state, saved)
        return "paused" if paused else "done"

    def run(self):
        return asyncio.run(self.arun())

    def resume(self):
        return asyncio.run(self.arun(resuming=True))

    def start(self):
        importlib.import_module(f"{__name__}.{self.framework}")
        return in_background(self.run)

    def in_another_process(self, ledger, lease=30):
        """It loads its framework, says "ready", and resumes the job in each folder that it is
        sent, which must have the same turns."""
        names = ("framework", "turns", "pause", "tools", "nested")
        order = {name: getattr(self, name) for name in names}
        options = {"url": ledger.url, "lease": lease, **ledger.agent_options("default")}
        command = [sys.executable, "-m", __name__, json.dumps(order), json.dumps(options)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=ROOT, bufsize=1, **pipes)
