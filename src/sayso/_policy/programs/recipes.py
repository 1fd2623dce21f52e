"""A hash of the code that a command runs: its script, its entry in `package.json`, its recipe."""

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path

from sayso._core.values import digest

from .usage import Usage

_BY_TARGET = ("makefile", "gnumakefile", "justfile", ".justfile")
_MOST_BYTES = 16 * 1024 * 1024
_MEMBERS = ("*/package.json", "*/*/package.json", "*/*/*/package.json")


def hash_behind(usage: Usage, folder: Path, project: Path) -> str | None:
    """None if the command has no script or recipe. A file that is missing counts as empty."""
    if not (usage.scripts or usage.recipes):
        return None
    found: list[object] = [_hash(_read(folder / script)) for script in usage.scripts]
    names = usage.tasks or usage.kind[1:]
    for file in _recipe_files(usage, folder, project):
        if file.name == "package.json":
            found.append(_scripts_in(_read(file), names))
        elif file.name.lower() in _BY_TARGET and usage.tasks:
            found.append(_rules_in(file, names))
        else:
            found.append(_hash(_read(file)))
    return digest([each for each in found if each])[:16]


def _recipe_files(usage: Usage, folder: Path, project: Path) -> Iterator[Path]:
    """Runners look for their file in the folder and then above it."""
    for place in (folder, *folder.parents):
        if place.is_relative_to(project):
            for pattern in usage.recipes:
                yield from sorted(place.glob(pattern)) if "*" in pattern else [place / pattern]
    # With an option such as `--filter`, the script may be that of any package in the workspace.
    has_options = any(word.startswith("-") or word == "workspace" for word in usage.kind)
    if "package.json" in usage.recipes and has_options:
        for pattern in _MEMBERS:
            yield from sorted(f for f in project.glob(pattern) if "node_modules" not in f.parts)


def _scripts_in(manifest: bytes, names: list[str]) -> object:
    """The named scripts, with those that run before and after them and those that they mention."""
    try:
        scripts = dict(json.loads(manifest)["scripts"])
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    wanted = {*names, *(("install", "prepare") if {"ci", "i", "install"} & set(names) else ())}
    wanted |= {"test"} if "t" in names else set()
    found: dict[str, str] = {}
    while new := {
        name: str(text)
        for name, text in scripts.items()
        if name not in found and _is_mentioned(name, wanted)
    }:
        found |= new
        wanted |= {word for text in new.values() for word in re.findall(r"[\w:.*-]+", text)}
    return found


def _is_mentioned(name: str, words: set[str]) -> bool:
    names = {name, name.removeprefix("pre"), name.removeprefix("post"), f"npm:{name}"}
    starts = tuple(word.partition("*")[0].removeprefix("npm:") for word in words if ":*" in word)
    return not names.isdisjoint(words) or name.startswith(starts)


def _rules_in(file: Path, targets: list[str]) -> list[str]:
    """A Makefile or a justfile, without the rules that these targets can't reach."""
    text = _read(file).decode(errors="replace")
    blocks = [each.strip() for each in re.split(r"(?<!\\)\n(?=[^\s#])", text)]
    blocks = [block for block in blocks if block and not block.startswith(".PHONY")]
    names = {block: re.match(r"@?([\w-]+)[\w ]*:(?![:=])", block) for block in blocks}
    kept = {block for block, name in names.items() if not name}
    while True:
        words = {*targets, *re.findall(r"[\w-]+", " ".join(kept))}
        reached = {block for block, name in names.items() if name and name[1] in words}
        if reached <= kept:
            break
        kept |= reached
    included = re.findall(r"""(?m)^(?:-?include|import\??) +['"]?([^'"\n]+)""", text)
    others = [_read(file.parent / name) for line in included for name in line.split()]
    return [*(block for block in blocks if block in kept), *map(_hash, others)]


def _read(file: Path) -> bytes:
    try:
        if not file.is_file():  # opening a named pipe would wait for ever
            return b""
        with file.open("rb") as opened:
            return opened.read(_MOST_BYTES)
    except (OSError, ValueError):
        return b""


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest() if content else ""
