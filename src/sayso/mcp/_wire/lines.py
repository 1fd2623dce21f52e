"""Cutting a stream of bytes into lines, in bounded memory."""

from collections.abc import Iterable, Iterator

from .jsonrpc import MAX_LINE


class Lines:
    def __init__(self) -> None:
        self._begun = bytearray()
        self._is_skipping = False

    def feed(self, chunk: bytes) -> Iterable[bytes | None]:
        """The lines that this completes, with None as soon as one is over the limit."""
        ended = chunk.split(b"\n")
        rest = ended.pop()
        if rest or self._begun or self._is_skipping or len(chunk) > MAX_LINE:
            return self._joined(ended, rest)
        return ended

    def _joined(self, ended: list[bytes], rest: bytes) -> Iterator[bytes | None]:
        for line in ended:
            if self._begun:
                self._begun += line
                line, self._begun = bytes(self._begun), bytearray()
            if self._is_skipping:
                self._is_skipping = False
            else:
                yield line if len(line) <= MAX_LINE else None
        if rest and not self._is_skipping:
            self._begun += rest
            if len(self._begun) > MAX_LINE:
                self._begun, self._is_skipping = bytearray(), True
                yield None
