"""Asking a question at a terminal, so that a key meant for something else can't answer it."""

import sys
import time

# A key pressed within this many seconds of something appearing was meant for something else. It is
# longer than a keyboard's repeat delay, because a terminal can't tell that a key is held down.
TOO_SOON = 0.75


def ask(question: str) -> str:
    """Ask, and return the answer in lower case. Keys typed ahead or held down are dropped."""
    sys.stdout.flush()
    _drop_typed_keys()
    time.sleep(TOO_SOON)
    while _drop_typed_keys():
        time.sleep(TOO_SOON)
    print(question, end="", file=sys.stderr, flush=True)
    if not (line := sys.stdin.readline()):
        raise EOFError
    return line.strip().lower()


def confirm(question: str) -> bool:
    try:
        return ask(f"{question} [y/N] ") in ("y", "yes")
    except EOFError:
        print(file=sys.stderr)
        return False


def _drop_typed_keys() -> bool:
    """Discard pending keyboard input, and return whether there was any."""
    if sys.platform == "win32":
        import msvcrt

        were_any = msvcrt.kbhit()
        while msvcrt.kbhit():
            msvcrt.getwch()
        return bool(were_any)
    import select
    import termios

    were_any = bool(select.select([sys.stdin], [], [], 0)[0])
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    return were_any
