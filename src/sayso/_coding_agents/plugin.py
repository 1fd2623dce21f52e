"""OpenCode's plugin as a settings file: its code is fixed, and its settings are JSON inside it."""

import re
from pathlib import Path

from sayso._core.errors import InvalidInput

from .jsonc import Document

_SETTINGS = re.compile(r"(?ms)(?<=^const settings = )\{.*?\}(?=;\r?$)")


def as_document(text: str, name: str) -> Document:
    """The plugin's settings. They lack their version if the code is not that of this Sayso."""
    if not text.strip():
        return Document("", name)
    if not (found := _SETTINGS.search(text)):
        raise InvalidInput(f"{name} is not the plugin that Sayso wrote. Move it away first.")
    document = Document(found[0], name)
    if text.replace("\r\n", "\n") != text_of(document):
        document.remove(("version",))
    return document


def text_of(document: Document) -> str:
    """The plugin with these settings, or no text if they hold no hook."""
    if not document.get(("hooks",)):
        return ""
    code = Path(__file__).with_name("opencode_plugin.js").read_text(encoding="utf-8")
    return _SETTINGS.sub(lambda _: document.text.strip().replace("\r\n", "\n"), code, count=1)
