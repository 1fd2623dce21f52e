"""The reference pages and the TypeScript wire types. To rewrite them: python -m docgen"""

from pathlib import Path

from . import commands, names, routes, wire

_ROOT = Path(__file__).parents[1]
_FOLDER = _ROOT / "docs" / "reference"
_NOTE = "Written from the code. Do not edit: run `uv run --group dev python -m docgen`."

PAGES = {
    _FOLDER / "commands.md": commands.blocks,
    _FOLDER / "python.md": names.blocks,
    _FOLDER / "http.md": routes.blocks,
    _ROOT / "clients/typescript/src/wire.ts": wire.blocks,
}


def render(page):
    note = f"// {_NOTE}" if page.suffix == ".ts" else f"<!-- {_NOTE} -->"
    return "\n\n".join(filter(None, (note, *PAGES[page]()))) + "\n"
