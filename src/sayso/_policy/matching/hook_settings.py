"""Whether an edit of a coding agent's settings would change Sayso's hook, or switch it off."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from sayso._core import known_tools
from sayso._core.model.targets import Touch
from sayso._core.values import Arguments

from .agent_files import SETTINGS, SWITCHES, WHOLE_HOOKS
from .resolver import REMOTE

_HOOK = r"(?i)sayso\W.*\bhook\b"
_SWITCH = rf"{SWITCHES}|SAYSO_\w+"


def hook_files_changed(
    tool: str, arguments: Arguments, touches: tuple[Touch, ...]
) -> Iterator[str]:
    """For this call, these files count among Sayso's own."""
    for touch in (each for each in touches if each.doubt != REMOTE):
        names = (*touch.paths, *touch.also)
        if any(re.search(rf"(?i){WHOLE_HOOKS}\Z", name) for name in names):
            yield from touch.paths
        elif any(re.search(rf"(?i)/{SETTINGS}\Z", name) for name in names):
            yield from (path for path in touch.paths if _changes_hook(path, tool, arguments))


def _changes_hook(path: str, tool: str, arguments: Arguments) -> bool:
    file = Path(path)
    before = file.read_text("utf-8-sig", "replace") if file.is_file() else ""
    if (patch := known_tools.patch_in(tool, arguments)) is None:
        after = "" if tool == "Delete" else _edited(before, tool, arguments)
        return _hook_in(before) != _hook_in(after)
    if re.search(r"(?m)^\s*\*\*\* (Add File|Delete File|Move to)", patch) and _hook_in(before):
        return True
    return bool(_lines_about_hook("\n".join(re.findall(r"(?m)^[-+].*", patch))))


def _edited(text: str, tool: str, arguments: Arguments) -> str:
    if isinstance(content := _first(arguments, known_tools.CONTENT_NAMES), str):
        return content
    for edit in known_tools.each(arguments.get(known_tools.BATCHES.get(tool, ""), arguments)):
        if isinstance(edit, dict):
            old = str(_first(edit, known_tools.OLD_TEXT_NAMES))
            new = str(_first(edit, known_tools.NEW_TEXT_NAMES))
            text = text.replace(old, new, -1 if old and known_tools.replaces_all(edit) else 1)
    return text


def _first(given: Arguments, names: tuple[str, ...]) -> object:
    return next((given[name] for name in names if name in given), None)


def _hook_in(text: str) -> list[object]:
    """All that these settings say about Sayso's hook, whatever else they hold."""
    try:
        settings = json.loads(text)
        found: list[object] = [
            (event, group.get("matcher"), hook)
            for event, groups in settings.get("hooks", {}).items()
            for group in groups
            for hook in group.get("hooks", [group])
            if re.search(_HOOK, str(hook))
        ]
        found += [settings.get("version")] if found else []  # Cursor reads no file without it
        pairs = (*settings.items(), *settings.get("env", {}).items())
    except (ValueError, AttributeError, LookupError, TypeError, RecursionError):
        return _lines_about_hook(text)
    return found + sorted(str(pair) for pair in pairs if re.fullmatch(_SWITCH, pair[0]))


def _lines_about_hook(text: str) -> list[object]:
    lines = (line.strip()[:2000] for line in text.splitlines())
    return [line for line in lines if re.search(f"{_HOOK}|{_SWITCH}", line)]
