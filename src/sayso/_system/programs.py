"""Finding and starting another program, so that Windows runs the same words as other systems."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from sayso._core.errors import InvalidInput

_BATCH = (".cmd", ".bat")
_RUNNABLE = (".com", ".exe", *_BATCH)
# cmd.exe fills these in, although the environment does not hold them.
_DYNAMIC = r"(?i)cd|date|time|random|errorlevel|cmd(extversion|cmdline)|highest\w+|__\w+__|=.*"


def find_program(name: str, folder: str = ".") -> str | None:
    """The file that a command's first word means. A path starts from `folder`."""
    if sys.platform != "win32":
        import shutil  # slow to import, and a hook seldom gets here

        return shutil.which(os.path.join(folder, name) if "/" in name else name)  # noqa: PTH118
    # Windows would look in the working folder first, where an agent can write.
    searched = [Path(each.strip('"')) for each in os.get_exec_path()]
    folders = [Path(folder).absolute()] if re.search(r"[/\\]", name) else searched
    endings = ("",) if name.lower().endswith(_RUNNABLE) else _RUNNABLE
    files = (each / (name + end) for each in folders if each.is_absolute() for end in endings)
    return next((str(file) for file in files if os.path.isfile(file)), None)  # noqa: PTH113


def command_for(argv: Sequence[str], folder: str = ".") -> list[str] | str:
    """The words to start a program with, or a line for the shell if it is a batch file.

    Only cmd.exe can run a file such as `npx.cmd`, and it would take a bare `&` for a command's end.
    """
    if sys.platform != "win32":
        return list(argv)
    if not (program := find_program(argv[0], folder)):
        raise FileNotFoundError(2, "No such program", argv[0])
    words = [program, *argv[1:]]
    return batch_line(words) if program.lower().endswith(_BATCH) else words


def batch_line(words: Sequence[str]) -> str:
    line = " ".join(map(_quoted, words))
    names = (name.partition(":")[0] for name in line.split("%")[1:-1])
    if re.search("[\r\n]", line) or any(
        name in os.environ or re.fullmatch(_DYNAMIC, name) for name in names
    ):
        raise InvalidInput(
            f"{words[0]} is a batch file, and cmd.exe would change a line break or a %NAME% in its "
            "arguments. Start the program behind it instead."
        )
    return line


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w@+./:\\-]+", word):
        return word
    # A doubled quote leaves cmd.exe inside the quotes, which a backslash would not.
    return '"{}"'.format(re.sub(r'(\\*)("|\Z)', r"\1\1\2\2", word))
