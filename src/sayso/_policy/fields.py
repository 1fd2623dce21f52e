"""Helpers for reading the values of a rule's keys."""

from sayso._core.errors import InvalidInput
from sayso._core.values import check_name


class BadKey(InvalidInput):
    """A problem that shows only when keys are read together, reported at the line of one."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


def texts(key: str, value: object) -> tuple[str, ...]:
    """One text or a list of them."""
    items = value if isinstance(value, list) else [value]
    if not items:
        raise InvalidInput(f"{key} is an empty list, which matches nothing. Fill or remove it.")
    found = tuple(dict.fromkeys(check_name(item, key) for item in items))
    if padded := [text for text in found if text != text.strip()]:
        raise InvalidInput(f"{key} {padded[0]!r} has a space at one end. Remove it.")
    if negated := [text for text in found if text.startswith("!")]:
        raise InvalidInput(
            f"{key} {negated[0]!r} starts with !, which does not exclude. List only what you mean, "
            "or write a stricter rule for the exception."
        )
    return found
