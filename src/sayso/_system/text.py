"""Small helpers for text. Every file that a person wrote is decoded here."""

import codecs
import json
import re
from collections.abc import Iterable

from sayso._core.errors import InvalidInput


def encoding_of(start: bytes) -> str:
    """The encoding of data that begins with these bytes.

    It is usually UTF-8, but Windows PowerShell's `>` writes UTF-16 with a byte order mark.
    """
    return json.detect_encoding(start)


def decode(data: bytes, errors: str = "strict") -> str:
    """The text in `data`, without its byte order mark."""
    return data.decode(encoding_of(data), errors)


def decode_document(data: bytes, source: str) -> str:
    """Like `decode`, but with Unix line endings, and an error that names `source` and the line."""
    try:
        return re.sub("\r\n?", "\n", decode(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"{source}, line {line}: not UTF-8. Save it as UTF-8.") from None


def encode_like(original: bytes, text: str, errors: str = "strict") -> bytes:
    """Encode `text` with the same encoding and byte order mark as `original`."""
    if original.startswith(codecs.BOM_UTF16_BE):  # Python's "utf-16" writes the machine's order
        return codecs.BOM_UTF16_BE + text.encode("utf-16-be", errors)
    return text.encode(encoding_of(original), errors)


def listed(items: Iterable[str], joint: str = "and") -> str:
    """Such as "a, b and c"."""
    *others, last = items
    return f"{', '.join(others)} {joint} {last}" if others else last


def cut_to_bytes(text: str, limit: int) -> str:
    """The longest start of `text` that takes at most `limit` bytes in UTF-8."""
    return text.encode()[:limit].decode(errors="ignore")
