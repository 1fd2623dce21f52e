"""Unified diffs, made in bounded time, and read back for display."""

import base64
import difflib
import re
import zlib
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

_CONTEXT = 3
_MOST_COMPARED = 4000  # lines on each side, as comparing takes quadratic time
_MARK = 4
_NO_NEWLINE = "\\ No newline at end of file"


class Line(NamedTuple):
    kind: Literal["added", "removed", "same", "gap"]
    text: str
    old: int | None = None
    new: int | None = None

    @property
    def sign(self) -> str:
        return {"added": "+", "removed": "-"}.get(self.kind, " ")


def lines_of(text: str) -> list[str]:
    """Split at line feeds only. `splitlines` would hide other line breaks from the reader."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def unified(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    for group in _Matcher(old, new).get_grouped_opcodes(_CONTEXT):
        (_, old_from, _, new_from, _), (_, _, old_to, _, new_to) = group[0], group[-1]
        yield f"@@ -{_span(old_from, old_to)} +{_span(new_from, new_to)} @@"
        for tag, old_start, old_end, new_start, new_end in group:
            yield from _signed(" " if tag == "equal" else "-", old[old_start:old_end])
            if tag != "equal":
                yield from _signed("+", new[new_start:new_end])


def _span(start: int, end: int) -> str:
    return f"{start + 1 if end > start else start},{end - start}"


def _signed(sign: str, lines: Sequence[str]) -> Iterator[str]:
    for line in lines:
        yield sign + line.removesuffix("\n")
        if not line.endswith("\n"):
            yield _NO_NEWLINE


class _Matcher(difflib.SequenceMatcher[str]):
    """Compares only what lies between the equal ends.

    If that is too long, it all counts as changed.
    """

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        shorter = min(len(old), len(new))
        head = next((at for at in range(shorter) if old[at] != new[at]), shorter)
        tail = next((at for at in range(shorter - head) if old[~at] != new[~at]), shorter - head)
        middles = old[head : len(old) - tail], new[head : len(new) - tail]
        is_short = max(map(len, middles)) <= _MOST_COMPARED
        inner = difflib.SequenceMatcher(None, *middles).get_matching_blocks() if is_short else []
        blocks = [
            (0, 0, head),
            *((a + head, b + head, size) for a, b, size in inner),
            (len(old) - tail, len(new) - tail, tail),
        ]
        self._blocks = [difflib.Match(*block) for block in blocks if block[2]]
        self._blocks.append(difflib.Match(len(old), len(new), 0))
        super().__init__()

    def get_matching_blocks(self) -> list[difflib.Match]:
        return self._blocks


def read_hunks(hunks: str) -> Iterator[Line]:
    old = new = 1
    for text in hunks.split("\n") if hunks else ():
        if header := re.fullmatch(r"@@ -(\d{1,9}),\d+ \+(\d{1,9}),\d+ @@", text):
            old, new = int(header[1]), int(header[2])
            yield Line("gap", text)
        elif text[:1] == "+":
            yield Line("added", text[1:], None, new)
            new += 1
        elif text[:1] == "-":
            yield Line("removed", text[1:], old)
            old += 1
        elif text[:1] == " ":
            yield Line("same", text[1:], old, new)
            old, new = old + 1, new + 1
        else:
            yield Line("gap", text)


def marks_of(lines: Sequence[str], room: int) -> str:
    """A short checksum of each line, to tell later which lines changed without storing the file."""
    return "".join(map(_mark, lines)) if len(lines) * _MARK <= room else ""


def recall(marks: str, known: Sequence[str]) -> list[str]:
    """The reverse of `marks_of`, for the lines that are among `known`."""
    lines = {_mark(line): line for line in known}
    unknown = "(a line that the earlier request did not show)\n"
    return [lines.get(marks[at : at + _MARK], unknown) for at in range(0, len(marks), _MARK)]


def _mark(line: str) -> str:
    checksum = zlib.crc32(line.encode(errors="replace")).to_bytes(4)
    return base64.b64encode(checksum[:3]).decode()
