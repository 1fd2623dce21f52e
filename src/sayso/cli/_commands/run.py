"""`sayso run`, which runs a command as a gated call."""

import hashlib
import io
import os
import re
import shlex
import signal
import stat
import subprocess
import sys
from argparse import Namespace
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from sayso._core.errors import InvalidInput, OutcomeUnknown
from sayso._core.model.call import Definition, State
from sayso._core.values import Arguments, hash_text
from sayso._gate.flow import run_sync
from sayso._gate.outcome import Outcome
from sayso._gate.running.waiting import how_to_answer
from sayso._gate.runtime import GateRuntime, Scope
from sayso._gate.tools.guards import ToolCall
from sayso._gate.tools.tool import Bound, JSONBinder, Tool
from sayso._policy.matching.workspace import Workspace
from sayso._policy.programs.catalog import program_of
from sayso._system.programs import command_for, find_program
from sayso._system.terminal import visible
from sayso.cli.command import AGENT_FLAGS, PROGRAM, command, wait

# Like `timeout` and `env`, avoid the exit statuses that commands commonly use.
PENDING, SAYSO_FAILED, REFUSED, NOT_FOUND = 75, 125, 126, 127

_INTERPRETERS = r"(ba|da|z|k)?sh|python[\d.]*|node|ruby|perl|php"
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
        """Split and requote the command. No shell runs it, so `&&` is shown as a plain argument."""
        try:
            argv = shlex.split(sent["command"])
        except ValueError as error:
            raise InvalidInput(f"the command can't be split into words: {error}") from None
        if not argv or not Path(sent["cwd"]).is_dir():
            raise InvalidInput("it needs a command, and a folder that exists to run it in")
        with suppress(FileNotFoundError):
            command_for(argv, sent["cwd"])  # so that nobody is asked for what can't run as shown
        arguments = sent | {"command": shlex.join(argv)}
        return Bound(dict(arguments), arguments)


@command(
    "run",
    "run a command once it is approved",
    wait("how long to wait for an answer (default: until the request expires)"),
    *AGENT_FLAGS,
    PROGRAM,
    json=False,
)
def run(options: Namespace) -> int:
    if not find_program(options.command[0]):
        _say(f"{options.command[0]}: no such command, or it is not executable. Nobody was asked.")
        return NOT_FOUND
    tool = Tool(
        name="shell",
        origin="shell",
        binder=_CommandBinder(_SCHEMA),
        body=_execute,
        preview=_what_it_reads,
        definition=Definition(summary="Run: {command}"),
        workspace=Workspace.at(str(Path.cwd()))._replace(is_posix=True),  # shlex splits it
    )
    arguments = {"command": shlex.join(options.command), "cwd": str(Path.cwd())}
    scope = Scope().narrowed(options.user, options.chat, options.tenant)
    place = hash_text(ascii(os.get_exec_path()))[:32]  # another PATH may find another program
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with closing(
        GateRuntime(options.url, policy=options.policy, agent=options.agent, token=options.token)
    ) as runtime:
        runner = runtime.runner(tool, options.wait, match_retry=True)
        outcome = run_sync(runner.run(tool.name, arguments, None, scope, place))
        run_sync(runner.collect(outcome))
    if outcome.request and outcome.state is State.PENDING and not runner.is_held:
        print(how_to_answer(outcome.request, runtime.url), file=sys.stderr)
    return _status(outcome)


def _what_it_reads(call: ToolCall) -> str | None:
    """The preview: hashes of the script and the input, so that a change to either asks again."""
    program, *rest = shlex.split(call.args["command"])
    folder, lines = Path(call.args["cwd"]), []
    by_path = [program] if "/" in program or os.sep in program else []
    if by_path and sys.platform == "win32":  # `./build` means `build.cmd`
        by_path = [find_program(program, str(folder)) or program]
    for name in rest if re.fullmatch(_INTERPRETERS, program_of((Path(program).name,))) else by_path:
        if os.path.isfile(folder / name):  # noqa: PTH113 (pathlib raises on a long word)
            with (folder / name).open("rb") as script:
                lines.append(f"It runs {name}, whose SHA-256 is {_hash_of(script)}.")
            break
    with suppress(OSError):  # standard input may be closed
        mode = os.fstat(0).st_mode
        if stat.S_ISREG(mode):
            start = os.lseek(0, 0, os.SEEK_CUR)
            with open(0, "rb", buffering=0, closefd=False) as given:
                lines.append(f"Its input is a file whose SHA-256 is {_hash_of(given)}.")
            os.lseek(0, start, os.SEEK_SET)
        elif stat.S_ISFIFO(mode):
            lines.append("It may read input from a pipe, which Sayso can't show.")
    return "\n".join(lines) or None


def _hash_of(file: io.BufferedReader | io.FileIO) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()


def _execute(values: dict[str, Any], _: object) -> dict[str, int]:
    words = command_for(shlex.split(values["command"]), values["cwd"])
    with subprocess.Popen(words, cwd=values["cwd"], shell=isinstance(words, str)) as process:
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
    """Print a message that was written for a model, which calls the command by its tool's name."""
    text = re.sub(r"\bshell (?=did|has|is|ran|started|was)", "the command ", text)
    print("sayso:", visible(text), file=sys.stderr)
