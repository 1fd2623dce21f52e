"""Asking at a terminal, so that only a key pressed for this question answers it."""

import sys
import time

# A key pressed this soon after something came into view was meant for something else. It is
# longer than the pause before a held key starts to repeat, which a terminal can't otherwise tell.
TOO_SOON = 0.75


def ask(question: str) -> str:
    """The answer in lower case. Keys that were typed ahead, or are still held, are dropped."""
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
    """Whether there were any."""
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
