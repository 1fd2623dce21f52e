"""The card's scripts, as they are served to another application's page."""

import functools
import json
from pathlib import Path

STATIC = Path(__file__).parent / "static"

_SCRIPTS = ("card.js", "dom.js", "form.js", "guard.js")
_STYLES = ("theme.css", "controls.css", "card.css", "form.css", "preview.css")


def card_script(name: str) -> bytes | None:
    if name == "styles.js":
        return _styles()
    return (STATIC / name).read_bytes() if name in _SCRIPTS else None


def as_module(*sheets: Path) -> bytes:
    """Style sheets as a module. An element adopts them, which a strict CSP allows."""
    text = "".join(each.read_text("utf-8") for each in sheets)
    return (
        "const sheet = globalThis.CSSStyleSheet && new CSSStyleSheet();\n"
        f"sheet?.replaceSync({json.dumps(text)});\n"
        "export default sheet;\n"
    ).encode()


@functools.cache
def _styles() -> bytes:
    return as_module(*(STATIC / name for name in _STYLES))
