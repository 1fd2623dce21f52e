"""run: a command as a gated call."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from argparse import Namespace
from contextlib import closing
from pathlib import Path
from typing import Any

from .._core.errors import InvalidInput, OutcomeUnknown
from .._core.model import Definition, State
from .._core.values import Arguments, hash_text
from .._gate.attempt import Attempt
from .._gate.effects import drive
from .._gate.notice import how_to_answer
from .._gate.outcome import Outcome
from .._gate.session import Scope, Session
from .._gate.tool import Bound, JSONBinder, Tool
from .._policy.workspace import Workspace
from .._terminal import visible

# As `timeout` and `env` do, stay clear of the statuses that commands commonly use.
PENDING, SAYSO_FAILED, REFUSED, NOT_FOUND = 75, 125, 126, 127

_SCHEMA = {
    "type": "object",
    "properties": {"command": {"type": "string", "minLength": 1}, "cwd": {"type": "string"}},
    "required": ["command", "cwd"],
    "additionalProperties": False,
}


class CommandFailed(Exception):
    def __init__(self, status: int) -> None:
        super().__init__(f"exit status {status}")
        self.status = status


class _CommandBinder(JSONBinder):
    def bind(self, sent: Arguments) -> Bound:
        """No shell runs it, so an edit such as `a && b` is shown again as the words it is."""
        try:
            argv = shlex.split(sent["command"])
        except ValueError as error:
            raise InvalidInput(f"the command can't be split into words: {error}") from None
        if not argv or not Path(sent["cwd"]).is_dir():
            raise InvalidInput("it needs a command, and a folder that exists to run it in")
        arguments = sent | {"command": shlex.join(argv)}
        return Bound(dict(arguments), arguments)


def run(options: Namespace) -> int:
    if not shutil.which(options.command[0]):
        _say(f"{options.command[0]}: no such command, or it is not executable. Nobody was asked.")
        return NOT_FOUND
    tool = Tool(
        name="shell",
        origin="shell",
        binder=_CommandBinder(_SCHEMA),
        body=_execute,
        definition=Definition(summary="Run: {command}"),
        workspace=Workspace.at(str(Path.cwd()))._replace(is_posix=True),  # shlex splits it
    )
    arguments = {"command": shlex.join(options.command), "cwd": str(Path.cwd())}
    scope = Scope().narrowed(options.user, options.chat)
    place = hash_text(ascii(os.get_exec_path()))[:32]  # another PATH may find another program
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with closing(
        Session(options.url, policy=options.policy, agent=options.agent, token=options.token)
    ) as session:
        attempt = Attempt(session, lambda _: tool, options.wait, match_retry=True)
        outcome = drive(attempt.run(tool.name, arguments, None, scope, place))
        drive(attempt.collect(outcome))
    if outcome.request and outcome.state is State.PENDING and not attempt.is_held:
        print(how_to_answer(outcome.request, session.url), file=sys.stderr)
    return _status(outcome)


def _execute(values: dict[str, Any], _: object) -> dict[str, int]:
    with subprocess.Popen(shlex.split(values["command"]), cwd=values["cwd"]) as process:
        try:
            status = process.wait()
        except BaseException:
            process.terminate()
            raise
    if status < 0:
        raise OutcomeUnknown(f"it was killed by signal {-status}")
    if status:
        raise CommandFailed(status)
    return {"exitStatus": 0}


def _status(outcome: Outcome) -> int:
    if outcome.state in (State.SUCCEEDED, State.FAILED):
        try:
            outcome.value  # noqa: B018 (raises the command's failure)
            status = 0
        except CommandFailed as failure:
            status = failure.status
        except Exception:
            _say(outcome.message)
            return 1
        if outcome.edit_notice:
            _say(outcome.edit_notice)
        return status
    if outcome.state in (State.PENDING, State.APPROVED, State.RUNNING):
        _say(f"{outcome.message} Run the same command again to go on waiting.")
        return PENDING
    _say(outcome.message)
    return SAYSO_FAILED if outcome.state is State.UNKNOWN else REFUSED


def _say(text: str) -> None:
    print(
        "sayso:",
        visible(re.sub(r"\bshell (?=did|has|is|ran|started|was)", "the command ", text)),
        file=sys.stderr,
    )
