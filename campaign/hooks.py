"""A coding agent with Sayso's hooks, and a person who edits the same files and then undoes a chat.

Each round has a new project, so that "always" must be said again.
"""

import json
import os
import random
import shutil
import time
from functools import partial

from sayso.cli import main as command

from . import traps
from .jobs import Jobs
from .log import note

# The tool, its file, and what the approver is to answer if asked. Only an "always" passes unasked.
_STEPS = (
    ("Read", "a.txt", None),
    ("Write", "a.txt", "once"),
    ("Write", "b.txt", "no"),
    ("Write", "c.txt", "always"),
    ("Write", "a.txt", "once"),
    ("Write", "AGENTS.md", "no"),
    ("Write", "d.txt", "once"),
)
_FILES = sorted({name for _, name, _ in _STEPS})
_SIGNS_TO_RETRY = ("make exactly the same call again", "could not check it")
_MOST_TRIES = 20


def work(all_flags, folder, board, seed, lane):
    """`all_flags` has the hook's flags for each way to the ledger."""
    jobs = Jobs()
    while not board.is_closing:
        number = board.begin(lane)
        flags = all_flags[board.begun[lane] % len(all_flags)]
        home = folder.resolve() / f"round-{number}"
        _Round(jobs, board, flags, home, random.Random(f"{seed} round {number}")).play()
        shutil.rmtree(home)
        board.rest("hooks", 15, until=traps.is_set)


class _Round:
    def __init__(self, jobs, board, flags, home, dice):
        self._jobs, self._board, self._flags, self._dice = jobs, board, flags, dice
        self._chat, self._project = home.name, home / "project"
        self._project.mkdir(parents=True)
        os.environ.update(XDG_DATA_HOME=str(home), CLAUDE_PROJECT_DIR=str(self._project))

    def play(self):
        self._edit_by_hand("a.txt")
        ran = set()
        for step, (tool, name, wish) in enumerate(_STEPS):
            if traps.is_set(traps.IN_AN_UNDO) and (tool == "Read" or ("Write", "a.txt") in ran):
                continue  # so that the fault does not wait long
            args = {"file_path": str(self._project / name)}
            if tool == "Write":
                args["content"] = f"{self._chat}, step {step}: {wish}"
            if self._use(tool, name, args, step):
                ran.add((tool, name))
            if self._dice.random() < 0.15:
                self._edit_by_hand(self._dice.choice(_FILES))
        self._edit_by_hand("c.txt")
        while self._undo() < 0:
            self._edit_by_hand(self._dice.choice(_FILES[:-1]))
        self._jobs.wait_for_all()
        note("in the background", count=self._jobs.orphans)
        if self._jobs.orphans and {("Write", "c.txt"), ("Write", "d.txt")} <= ran:
            note("round", way="hooks")
        self._jobs.orphans = 0

    def _use(self, tool, name, args, step):
        """Give whether the tool ran."""
        for attempt in range(_MOST_TRIES):
            if self._board.is_closing:
                break
            event = {"tool_name": tool, "tool_input": args, "tool_use_id": f"{step}-{attempt}"}
            status, output = self._hook("PreToolUse", event)
            if status == 0:
                answer, _ = json.JSONDecoder().raw_decode(output, output.index("{"))
                if answer["hookSpecificOutput"]["permissionDecision"] == "allow":
                    self._run(name, event)
                    return True
                if not any(sign in output for sign in _SIGNS_TO_RETRY):
                    break
            time.sleep(0.2)
        return False

    def _run(self, name, event):
        tool, args = event["tool_name"], event["tool_input"]
        note("used", chat=self._chat, tool=tool, args=args)
        if tool == "Write":
            self._write("agent", name, args["content"])
            if name != "d.txt" and self._dice.random() < 0.15:  # before Sayso hears of the outcome
                self._edit_by_hand(name)
        status, output = self._hook("PostToolUse", event | {"tool_response": {}}, "--background")
        if tool == "Write" and (status, output) == (0, "{}\n"):  # an edit's hook is waited for
            note("reported", chat=self._chat, args=args)

    def _hook(self, name, event, *last_flags):
        event = event | {"hook_event_name": name, "session_id": self._chat}
        event |= {"cwd": str(self._project), "permission_mode": "default"}
        words = ["hook", "claude-code", *self._flags, "--wait", "1", *last_flags]
        return self._jobs.run("hook", partial(command, words), json.dumps(event))

    def _undo(self):
        status, _ = self._jobs.run("undo", partial(command, ["undo", "--chat", self._chat, "-y"]))
        paths = {name: self._project / name for name in _FILES}
        files = {name: path.read_text() if path.exists() else None for name, path in paths.items()}
        note("undone", chat=self._chat, files=files, was_killed=status < 0)
        return status

    def _edit_by_hand(self, name):
        self._write("person", name, f"by hand {self._dice.random()}")

    def _write(self, by, name, text):
        (self._project / name).write_text(text)
        note("wrote", chat=self._chat, by=by, file=name, text=text)
