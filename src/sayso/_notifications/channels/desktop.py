"""A notice on the desktop of the machine that runs `sayso watch`."""

import base64
import html
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime

from sayso._core.model.call import Request
from sayso._notifications.base import Notice
from sayso._notifications.wording import Words, words_of
from sayso._system.programs import find_program

_GAP = 5.0  # seconds; requests that arrive this soon after a notice share the next
# These scripts get the text as data, in arguments or the environment, so it can't be run.
_APPLESCRIPT = (
    "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"
)
_POWERSHELL = (
    "Add-Type -AssemblyName System.Windows.Forms, System.Drawing;"
    " $n = New-Object System.Windows.Forms.NotifyIcon;"
    " $n.Icon = [System.Drawing.SystemIcons]::Information; $n.Visible = $true;"
    " $n.ShowBalloonTip(8000, $env:SAYSO_TITLE, $env:SAYSO_BODY, 'Info');"
    " Start-Sleep 8; $n.Dispose()"
)


class Desktop:
    """Shows a desktop notice for each request that arrives after the first call of `see`."""

    def __init__(self) -> None:
        self._seen: set[str] | None = None
        self._unshown: dict[str, Request] = {}
        self._lock = threading.Lock()
        self._is_showing = False

    def see(self, pending: list[Request]) -> None:
        with self._lock:
            seen, self._seen = self._seen, {request.id for request in pending}
            self._unshown = {
                each.id: each
                for each in pending
                if seen is not None and (each.id not in seen or each.id in self._unshown)
            }
            if self._unshown and not self._is_showing:
                self._is_showing = True
                threading.Thread(target=self._tell, name="sayso-desktop", daemon=True).start()

    def _tell(self) -> None:
        while True:
            with self._lock:
                requests, self._unshown = tuple(self._unshown.values()), {}
                if not requests:
                    self._is_showing = False
                    return
            show(words_of(Notice("", "requested", datetime.now(UTC), requests), is_private=False))
            time.sleep(_GAP)


def show(words: Words) -> None:
    """Show a desktop notice or, if that fails, ring the terminal's bell."""
    command = _command(words)
    if program := find_program(command[0]):
        with suppress(OSError, subprocess.SubprocessError):
            subprocess.run(
                [program, *command[1:]],
                env={**os.environ, "SAYSO_TITLE": words.title, "SAYSO_BODY": words.body},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=15,
                check=True,
            )
            return
    if sys.stderr.isatty():
        print("\a", end="", file=sys.stderr, flush=True)


def _command(words: Words) -> list[str]:
    platform: str = sys.platform
    if platform == "darwin":
        return ["osascript", "-e", _APPLESCRIPT, "--", words.title, words.body]
    if platform == "win32":
        script = base64.b64encode(_POWERSHELL.encode("utf-16-le")).decode()
        return ["powershell", "-NoProfile", "-NonInteractive", "-EncodedCommand", script]
    # The desktop reads the body as markup, and notify-send reads backslashes in it as escapes.
    body = html.escape(words.body, quote=False).replace("\\", "\\\\")
    return ["notify-send", "--app-name=Sayso", "--", words.title, body]
