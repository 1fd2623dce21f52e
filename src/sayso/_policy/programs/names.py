"""What a name says about a script, a tool or an address that Sayso knows nothing else about."""

import re

# fmt: off
_FINAL_WORDS = frozenset({
    "deploy", "publish", "unpublish", "release", "push", "upload", "send", "pay", "transfer",
    "merge", "delete", "destroy", "drop", "remove", "rm", "purge", "prune", "wipe", "nuke",
    "reset", "flush", "truncate", "downgrade", "prod", "production",
})
# fmt: on
_ADDRESS = r"(?ai)(https?)://([a-z\d.-]+(?::\d+)?)(?:[/?#][^\s\\]*)?"


def sounds_final(name: str) -> bool:
    """Whether `db:reset`, `deploy.sh` or `deleteRepo` may publish, or do what can't be undone."""
    if name.startswith("-"):
        return False
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+", name.rpartition("/")[2])]
    return not _FINAL_WORDS.isdisjoint(words) and words[0] not in ("get", "list", "search")


def host_of(url: str) -> str | None:
    """None unless every client would take the address to mean this host."""
    found = re.fullmatch(_ADDRESS, url if "://" in url else f"http://{url}")
    return found[2].lower() if found else None
