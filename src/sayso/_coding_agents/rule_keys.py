"""The parts that agents' own permission rules have in common, as keys of Sayso's rules."""

import re

from .base import RuleKeys

READING = ["Read", "Grep", "Glob"]
EDITING = ["Edit", "MultiEdit", "Write", "NotebookEdit"]


def command_pattern(glob: str) -> str:
    """An agent's `*` spans words. A last `*` in a word, as in `ls*`, also admits more words."""
    command = re.sub(r"(?<=\S)\*$", "* *", re.sub(r":\*$", " *", glob))
    return re.sub(r"(?<!\S)\*(?= )", "**", command)


def fetch_keys(tools: list[str], domain: str, scheme: str = "https?") -> RuleKeys | None:
    """For fetching from a domain such as `example.com` or `*.example.com`."""
    if not (found := re.fullmatch(r"(\*\.)?([\w.-]+)", domain, re.A)):
        return None
    host = ("([a-z0-9-]+[.])+" if found[1] else "") + found[2].replace(".", "[.]")
    url = f"(?i)^{scheme}://([a-z0-9:._-]*@)?{host}[.]?(:[0-9]+)?([/?#]|$)"
    return {"tool": tools, "when": [f'args.url.matches("{url}")']}
