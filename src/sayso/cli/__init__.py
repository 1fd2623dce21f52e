"""The `sayso` command.

- `_commands/` has one file for each noun. `@command` puts a command's flags above its function.
- `command.py` defines that decorator, and the flags that several commands share.
- `ledger.py` opens the ledger that a command names; `@ledger_command` does it for you.
- `parser.py` finds the command that was typed, and imports only its module.
- `_display/` prints tables, cards and progress bars, and asks questions.

To add a command, write its function and list its first word in `parser._MODULES`. Start reading at
`_commands/pauses.py`, which is short. A command asks a `Ledger`, and holds no SQL or access rule.
It never prints text from an agent or a person except through `visible` or `paint`.

Nothing here is public: only the commands and their flags are promised.
"""

import gc
import io
import os
import sys

from sayso._core.errors import Error, InvalidInput


def main(argv: list[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
            if sys.platform == "win32":
                _prepare_on_windows(stream)
    argv = sys.argv[1:] if argv is None else argv
    if argv[:1] == ["hook"] and argv[1:]:
        _run_hook_if_plain(argv[1:])
    from .parser import parse_arguments

    options = parse_arguments(argv)
    try:
        status = options.handler(options)
        sys.stdout.flush()
    except Error as error:
        from ._display.output import report_error

        report_error(error, as_json=getattr(options, "json", False))
        if options.invoked == "run":
            return 125  # lower statuses are left for the command that it runs
        return 2 if isinstance(error, InvalidInput) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the exit's flush fails
        return 141
    return int(status or 0)


def _prepare_on_windows(stream: io.TextIOWrapper) -> None:
    # Into a file or a pipe, Python would write the machine's old code page.
    stream.reconfigure(encoding="utf-8", errors=stream.errors)
    if sys.platform == "win32" and stream.isatty():
        from sayso._system.windows import enable_escapes

        enable_escapes(stream.fileno())


def _run_hook_if_plain(words: list[str]) -> None:
    """An agent waits for its hooks at every tool use, so they start before the parser is built."""
    gc.disable()  # the process is short, and imports would trigger many collections
    from sayso._coding_agents import background

    is_released = words[-1] == background.FLAG and background.release_agent()
    from ._commands.hook import run_if_plain

    run_if_plain([word for word in words if word != background.FLAG], is_released)
    gc.enable()
