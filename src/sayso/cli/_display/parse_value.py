"""Reading `--set`."""

from sayso._core.errors import InvalidInput
from sayso._core.model.call import Request
from sayso._core.values import Arguments
from sayso._system.typed_values import read_argument, read_json


def read_edits(request: Request, assignments: list[str]) -> Arguments:
    edits: Arguments = {}
    for assignment in assignments:
        target, equals, text = assignment.partition("=")
        name = target.removesuffix(":")
        if not equals or not name:
            raise InvalidInput(f"--set takes NAME=VALUE, as in amount=900, not {assignment!r}.")
        if name in edits:
            raise InvalidInput(f"--set names {name!r} twice. Give it once.")
        edits[name] = (
            read_argument(request, name, text) if name == target else read_json(name, text)
        )
    return edits
