"""Real PowerShell: its parser and its binder of parameters, and lines run in one process."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from tests.support.programs import conda

QUIET = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off", "NO_COLOR": "1"}


def pwsh():
    """On Windows it is Windows PowerShell, which every machine has."""
    if os.name == "nt":
        return shutil.which("powershell")
    return shutil.which("pwsh") or str(conda("powershell=7") / "pwsh")


class PowerShell:
    def __init__(self):
        script = Path(__file__).with_suffix(".ps1")
        self._process = subprocess.Popen(
            [
                pwsh(),
                "-NoProfile",
                "-NonInteractive",
                "-ExecutionPolicy",
                "Bypass",
                "-File",
                script,
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | QUIET,
        )

    def parse(self, line):
        """Its errors, the kinds of its nodes, and each command's words and bound paths."""
        return self._ask({"line": line})

    def run(self, line, folder):
        """All that the line prints."""
        return self._ask({"line": line, "folder": str(folder)})["printed"]

    def close(self):
        self._process.communicate()

    def _ask(self, question):
        self._process.stdin.write(json.dumps(question).encode() + b"\n")
        self._process.stdin.flush()
        return json.loads(self._process.stdout.readline())
