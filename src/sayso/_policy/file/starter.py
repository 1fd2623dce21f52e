"""The starter policy, and upgrading a file that was made from the first one, `starter_1.toml`."""

import re
import tomllib
from pathlib import Path
from typing import NamedTuple

from sayso._core.errors import InvalidInput
from sayso._system.toml import Table

# A block starts at a line such as `[[rule]]`, or at the comments right above that line.
_BLOCK_START = re.compile(r"(?m)(?:^[ \t]*#.*\n)*^[ \t]*\[\[ *(?:rule|example) *\]\]")
# In the old starter, the first of these rules was safe only together with the second.
_PAIRED = ("read the project by command", "options that write, run programs or follow links")


class Upgrade(NamedTuple):
    text: str
    notes: list[str]


class _Block(NamedTuple):
    text: str
    rule: Table  # empty for an example


def starter_policy() -> str:
    return Path(__file__).with_name("starter.toml").read_text(encoding="utf-8")


def upgrade(text: str) -> Upgrade:
    """Swap the old starter's rules in a valid policy for today's. All else stays as it is."""
    old_head, old = _split(Path(__file__).with_name("starter_1.toml").read_text(encoding="utf-8"))
    new_head, new = _split(starter_policy())
    head, blocks = _split(text)
    old_rules, new_rules, rules = ([block.rule for block in each] for each in (old, new, blocks))
    if any(rule in rules for rule in new_rules if rule not in old_rules):
        return Upgrade(text, [])  # it was upgraded before
    if not any(rule in rules for rule in old_rules):
        raise InvalidInput(
            "This policy has none of the starter's rules, so there is nothing to upgrade. "
            "To see those rules, run: sayso policy starter"
        )

    names = {rule.get("name") for rule in rules}
    changed = [rule["name"] for rule in old_rules if rule["name"] in names and rule not in rules]
    removed = [rule["name"] for rule in old_rules if rule["name"] not in names]
    stays = set(_PAIRED) if _PAIRED[0] in changed else set()
    own = [
        block
        for block in blocks
        if block.rule not in old_rules + new_rules or block.rule["name"] in stays
    ]
    old_comments = {line for line in old_head.splitlines() if line.startswith("#")}
    own_head = "\n".join(line for line in head.splitlines() if line not in old_comments)
    parts = (new_head, own_head, *(block.text for block in (*new, *own)))

    notes = [
        f"You changed the old starter's rule {name!r}, so it stays as yours." for name in changed
    ]
    notes += [
        f"You removed the old starter's rule {name!r}. The new one may bring back its effect."
        for name in removed
    ]
    if tomllib.loads(head).get("default") == "ask":
        notes.append(
            'The line default = "ask" stays. Remove it to let an MCP server\'s accepted read-only '
            "tools pass, and Python tools with ask=False."
        )
    return Upgrade("\n\n".join(part.strip("\n") for part in parts if part.strip()) + "\n", notes)


def _split(text: str) -> tuple[str, list[_Block]]:
    """The text before the first block, and the blocks."""
    starts = [found.start() for found in _BLOCK_START.finditer(text)]
    head, *texts = (text[a:b] for a, b in zip([0, *starts], [*starts, None], strict=True))
    try:
        blocks = [_Block(each, tomllib.loads(each).get("rule", [{}])[0]) for each in texts]
        tomllib.loads(head)
    except tomllib.TOMLDecodeError:  # such as a line `[[rule]]` inside a multi-line string
        raise InvalidInput(
            "Sayso can't tell this policy's rules apart. Copy your own rules below the output of: "
            "sayso policy starter"
        ) from None
    return head, blocks
