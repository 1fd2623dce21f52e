"""Whether an edit of a coding agent's settings would change Sayso's hook, or switch it off."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from sayso._core.known_tools import each
from sayso._core.model.targets import Touch
from sayso._core.values import Arguments

_SETTINGS = (
    r"(?i)/\.(claude/settings[^/]*\.json|codex/(hooks\.json|config\.toml)|gemini/settings\.json)"
)
_HOOK = r"(?i)sayso\W.*\bhook\b"
_SWITCH = (
    r"disableAllHooks|allowManagedHooksOnly|CLAUDE_CODE_SIMPLE|hooksConfig|SAYSO_\w+"
    r"|\b(codex_)?hooks *=|trusted_hash"
)


def hook_files_changed(
    arguments: Arguments, patch: str | None, touches: tuple[Touch, ...]
) -> Iterator[str]:
    """For this call, these files count among Sayso's own."""
    for touch in touches:
        if any(re.search(rf"{_SETTINGS}\Z", path) for path in (*touch.paths, *touch.also)):
            yield from (path for path in touch.paths if _changes_hook(path, arguments, patch))


def _changes_hook(path: str, arguments: Arguments, patch: str | None) -> bool:
    file = Path(path)
    before = file.read_text("utf-8-sig", "replace") if file.is_file() else ""
    if patch is None:
        return _hook_in(before) != _hook_in(_edited(before, arguments))
    if re.search(r"(?m)^\s*\*\*\* (Add File|Delete File|Move to)", patch) and _hook_in(before):
        return True
    return bool(_lines_about_hook("\n".join(re.findall(r"(?m)^[-+].*", patch))))


def _edited(text: str, arguments: Arguments) -> str:
    if isinstance(content := arguments.get("content"), str):
        return content
    for edit in each(arguments.get("edits", arguments)):
        if isinstance(edit, dict):
            old, new = (str(edit.get(f"{n}_string", edit.get(f"{n}Text"))) for n in ("old", "new"))
            text = text.replace(old, new, -1 if old and edit.get("replace_all") else 1)
    return text


def _hook_in(text: str) -> list[object]:
    """All that these settings say about Sayso's hook, whatever else they hold."""
    try:
        settings = json.loads(text)
        found: list[object] = [
            (event, group.get("matcher"), hook)
            for event, groups in settings.get("hooks", {}).items()
            for group in groups
            for hook in group["hooks"]
            if re.search(_HOOK, str(hook))
        ]
        pairs = (*settings.items(), *settings.get("env", {}).items())
    except (ValueError, AttributeError, LookupError, TypeError, RecursionError):
        return _lines_about_hook(text)
    return found + sorted(str(pair) for pair in pairs if re.fullmatch(_SWITCH, pair[0]))


def _lines_about_hook(text: str) -> list[object]:
    lines = (line.strip()[:2000] for line in text.splitlines())
    return [line for line in lines if re.search(f"{_HOOK}|{_SWITCH}", line)]
