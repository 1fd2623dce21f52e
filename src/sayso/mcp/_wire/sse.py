"""Server-sent events."""

from collections.abc import Iterator

from .jsonrpc import MAX_LINE
from .lines import Lines

MEDIA_TYPE = "text/event-stream"
KEEP_ALIVE = b": \n\n"


class TooLarge(Exception):
    pass


def event(line: bytes) -> bytes:
    return b"event: message\ndata: " + line + b"\n"


class Events:
    """Reads one stream, over as many connections as it takes."""

    def __init__(self) -> None:
        self.last_id: str | None = None
        self.retry = 1.0
        self.reconnect()

    def reconnect(self) -> None:
        self._lines, self._data, self._kind = Lines(), bytearray(), b""
        self._id = self.last_id
        self._after_return = False

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """The data of each message that this completes."""
        whole = chunk.removeprefix(b"\n") if self._after_return else chunk
        self._after_return = chunk.endswith(b"\r")
        for line in self._lines.feed(whole.replace(b"\r\n", b"\n").replace(b"\r", b"\n")):
            if line is None or len(self._data) > MAX_LINE:
                raise TooLarge
            if line:
                name, _, value = line.removeprefix(b"\xef\xbb\xbf").partition(b":")
                self._take(name, value.removeprefix(b" "))
                continue
            data, kind = bytes(self._data), self._kind
            self._data, self._kind, self.last_id = bytearray(), b"", self._id
            if data.strip() and kind in (b"", b"message"):
                yield data

    def _take(self, name: bytes, value: bytes) -> None:
        if name == b"data":
            self._data += value + b"\n"
        elif name == b"event":
            self._kind = value
        elif name == b"id" and value.isascii() and value.decode().isprintable():
            self._id = value.decode().strip() or None
        elif name == b"retry" and value.isdigit() and len(value) < 8:
            self.retry = int(value) / 1000
