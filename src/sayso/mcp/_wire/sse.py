"""Server-sent events."""

from collections.abc import AsyncIterator

import httpx2

from .jsonrpc import MAX_LINE

MEDIA_TYPE = "text/event-stream"
KEEP_ALIVE = b": \n\n"
_LONGEST_RETRY = 10_000_000  # milliseconds


class TooLarge(Exception):
    pass


def event(line: bytes) -> bytes:
    return b"event: message\ndata: " + line + b"\n"


def is_stream(response: httpx2.Response) -> bool:
    media_type: str = response.headers.get("content-type", "").partition(";")[0]
    return media_type.strip().lower() == MEDIA_TYPE


async def events_of(response: httpx2.Response) -> AsyncIterator[httpx2.ServerSentEvent]:
    """A response that is not a stream has no events."""
    if not is_stream(response):
        return
    response.encoding = "utf-8-sig"  # a stream is always UTF-8, whatever its header says
    try:
        async for sent in httpx2.EventSource(response, max_event_size=MAX_LINE):
            yield sent
    except httpx2.SSEError:
        raise TooLarge from None


class Events:
    """Reads one stream, and remembers where to resume it on another connection."""

    def __init__(self) -> None:
        self.last_id: str | None = None
        self.retry = 1.0  # seconds to wait before reconnecting

    async def read(self, response: httpx2.Response) -> AsyncIterator[bytes]:
        """The data of each message in a response."""
        seen_id = ""  # httpx2 repeats an id on later events, but knows only this connection's
        async for sent in events_of(response):
            if sent.id != seen_id and sent.id.isascii() and sent.id.isprintable():
                seen_id, self.last_id = sent.id, sent.id.strip() or None
            if sent.retry is not None and 0 <= sent.retry < _LONGEST_RETRY:
                self.retry = sent.retry / 1000
            if sent.event == "message" and sent.data.strip():
                yield f"{sent.data}\n".encode()
