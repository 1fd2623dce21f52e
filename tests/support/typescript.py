"""The TypeScript client, built, and the Node.js that its tests need."""

import hashlib
import os
import subprocess
import sys

from filelock import FileLock

from tests.support import ROOT
from tests.support.node import node_modules
from tests.support.programs import conda

CLIENT = ROOT / "clients/typescript"


def environment(node=22):
    path = f"{conda(f'nodejs={node}')}{os.pathsep}{os.environ['PATH']}"
    return {**os.environ, "PATH": path, "PYTHON": sys.executable}


def run(*command, cwd=CLIENT, node=22):
    """Run a command with that version of Node.js, check that it passes, and give its output."""
    done = subprocess.run(command, cwd=cwd, env=environment(node), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build():
    """Compile the client, unless its sources are as they were at the last build."""
    node_modules(CLIENT)
    sources = [*sorted(CLIENT.glob("src/*")), *sorted(CLIENT.glob("*.json"))]
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in sources)).hexdigest()
    stamp = CLIENT / "node_modules/.built"
    with FileLock(CLIENT / ".install.lock"):
        if not (stamp.exists() and stamp.read_text() == digest and (CLIENT / "dist").exists()):
            run("npm", "run", "build")
            stamp.write_text(digest)
