"""The `sayso` command. Each command's module is imported only when it runs.

Nothing here is public: the promise is the commands and their flags.
"""

import importlib
import io
import os
import sys

from sayso._core.errors import Error, InvalidInput


def main(argv: list[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    argv = sys.argv[1:] if argv is None else argv
    if argv[:1] == ["hook"] and argv[1:]:
        from ._commands.hook import run_if_plain

        run_if_plain(argv[1:])
    from .parser import parse_arguments

    options = parse_arguments(argv)
    module, _, function = options.handler.partition(":")
    try:
        status = getattr(importlib.import_module(f"{__name__}._commands.{module}"), function)(
            options
        )
        sys.stdout.flush()
    except Error as error:
        from ._display.output import report_error

        report_error(error, as_json=getattr(options, "json", False))
        return int(getattr(options, "error_status", 2 if isinstance(error, InvalidInput) else 1))
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exiting fails too
        return 141
    return int(status or 0)
