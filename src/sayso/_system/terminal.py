"""Escaping untrusted text, so that it can't hide characters or control a terminal."""

import re
import unicodedata

SHORT_ID = 8

_NOT_PLAIN_ASCII = re.compile(r"[^ -~]")
_NAMED = {"\n": r"\n", "\r": r"\r", "\t": r"\t"}
# Unicode classes these as letters, marks or symbols, but they draw nothing.
_BLANK = (
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0d\uffa0"
    "\U000e0100-\U000e01ef]"
)


def is_hidden(character: str) -> bool:
    """Whether a character is invisible, or changes how the text around it is drawn."""
    if character == " ":
        return False
    return unicodedata.category(character)[0] in "CZ" or bool(re.match(_BLANK, character))


def visible(text: str) -> str:
    """The text on one line, with control, bidirectional and invisible characters as escapes."""
    return _NOT_PLAIN_ASCII.sub(lambda match: _escape(match[0]), text)


def _escape(character: str) -> str:
    if not is_hidden(character):
        return character
    # Use JSON's own escapes, so that escaped JSON is still valid JSON.
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    return _NAMED.get(character) or "".join(f"\\u{unit}" for unit in units)
