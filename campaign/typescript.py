"""Compiling the TypeScript client, and starting the agent that uses it."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from . import log
from .board import LANES
from .shop import LEASE

PROGRAMS = Path(__file__).with_name("node")
_CLIENT = Path(__file__).parents[1] / "clients/typescript"


def build(folder):
    compiler = _CLIENT / "node_modules/.bin/tsc"
    if not (shutil.which("node") and compiler.exists()):
        raise SystemExit(
            f"The campaign needs Node.js, and `npm ci` in {_CLIENT}. "
            "Or leave typescript out of --ways."
        )
    flags = ("--project", _CLIENT / "tsconfig.build.json", "--outDir", folder / "client")
    subprocess.run([compiler, *flags], check=True, env={"PATH": os.environ["PATH"]})
    (folder / "client/package.json").write_text('{"type": "module"}')


def become_agent(url, token, folder, seed, lanes):
    settings = {"url": url, "token": token, "seed": seed, "lease": LEASE, "folder": str(folder)}
    settings |= {"client": (folder / "client/index.js").as_uri(), "pipe": str(log.pipe_path)}
    os.environ["CAMPAIGN"] = json.dumps(settings | {"lanes": list(lanes), "allLanes": LANES})
    os.execvp("node", ["node", PROGRAMS / "agent.mjs"])
