"""Matching a sequence of words, or the parts of a path, against a glob for each."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

ANY_NUMBER = "**"


def fits(globs: Sequence[str], items: Sequence[str]) -> bool:
    return len(globs) in positions_after(globs, items)


def positions_after(globs: Sequence[str], items: Sequence[str]) -> set[int]:
    """Where in `globs` a match can stand once it has used `items`. It never backtracks."""
    positions = _past_any(globs, {0})
    for item in items:
        if not positions:
            break
        advanced = {
            at if globs[at] == ANY_NUMBER else at + 1
            for at in positions
            if at < len(globs) and fits_one(globs[at], item)
        }
        positions = _past_any(globs, advanced)
    return positions


def fits_one(glob: str, item: str) -> bool:
    if not has_wildcard(glob):  # most have none, and compiling one is slow
        return glob == item
    if glob in ("*", ANY_NUMBER):
        return True
    # Brackets are a set of characters, or part of a name, as in Next.js's `app/[id]`.
    return fnmatchcase(item, glob.replace("[^", "[!")) or (
        "[" in glob and "[" in item and fnmatchcase(item, glob.replace("[", "[[]"))
    )


def has_wildcard(text: str) -> bool:
    return "*" in text or "?" in text or "[" in text


def _past_any(globs: Sequence[str], positions: set[int]) -> set[int]:
    for at in tuple(positions):
        while at < len(globs) and globs[at] == ANY_NUMBER:
            at += 1
            positions.add(at)
    return positions
