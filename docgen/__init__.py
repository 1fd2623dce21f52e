"""The manual's reference pages, written from the code. To rewrite them: python -m docgen"""

from pathlib import Path

from . import commands, names, routes

_FOLDER = Path(__file__).parents[1] / "docs" / "reference"
_NOTE = "<!-- Written from the code. Do not edit: run `uv run --group dev python -m docgen`. -->"

PAGES = {
    _FOLDER / "commands.md": commands.blocks,
    _FOLDER / "python.md": names.blocks,
    _FOLDER / "http.md": routes.blocks,
}


def render(page):
    return "\n\n".join(filter(None, (_NOTE, *PAGES[page]()))) + "\n"
