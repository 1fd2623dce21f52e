"""Reading an HTTP request's body, so that several large ones at once don't exhaust the memory."""

import asyncio
import contextlib
import io
import weakref
from collections.abc import AsyncIterator

from sayso._core.errors import InvalidInput

MAX_BODY = 32 * 1024 * 1024  # arguments as sent and as validated, with room for escapes

_LARGE = 256 * 1024  # parsing can take 30 times a body's size
_LONGEST_WAIT = 5.0  # for a turn, so that one slow sender can't hold up the others for longer
_turns: weakref.WeakKeyDictionary[object, asyncio.Lock] = weakref.WeakKeyDictionary()


class TooLarge(InvalidInput):
    code = "too_large"


@contextlib.asynccontextmanager
async def whole_body(
    chunks: AsyncIterator[bytes], content_length: str | None, limit: int
) -> AsyncIterator[bytes]:
    """Give the body, to be parsed inside the block. Large bodies take turns at both."""
    too_large = TooLarge(f"The body is over the limit of {limit:,} bytes.")
    declared = content_length or "0"
    if len(declared) > 12 or (declared.isdecimal() and int(declared) > limit):
        raise too_large
    async with contextlib.AsyncExitStack() as turn:
        content = io.BytesIO()
        async for chunk in chunks:
            if content.tell() + len(chunk) > limit:
                raise too_large
            if content.tell() <= _LARGE < content.tell() + len(chunk):
                lock = _turns.setdefault(asyncio.get_running_loop(), asyncio.Lock())
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(turn.enter_async_context(lock), _LONGEST_WAIT)
            content.write(chunk)
        yield content.getvalue()
