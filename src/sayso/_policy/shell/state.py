"""What is known about the shell at one point of a line: its folder and its variables."""

from typing import NamedTuple

from .script import Argv, Variables, Word

MOST_ROUTES = 8

FROM_OUTPUT = Word("", unknown="it uses a value that is known only once it runs")
FROM_ENVIRONMENT = Word("", unknown="it has a variable", is_private=True)


class State(NamedTuple):
    routes: tuple[Argv, ...] = ((),)
    variables: Variables = ()
    exported: frozenset[str] = frozenset()

    def value_of(self, name: str) -> Word:
        return dict(self.variables).get(name, FROM_ENVIRONMENT)

    def with_values(self, assigned: Variables) -> "State":
        return self._replace(variables=tuple(dict(self.variables + assigned).items()))

    def after_cd(self, folder: str) -> "State":
        return self._replace(routes=tuple((*route, folder) for route in self.routes))

    def either(self, other: "State") -> "State":
        """What is known where the line may have come by either of two ways."""
        if other == self:
            return self
        names = dict(self.variables + other.variables)
        *routes, longest = sorted(dict.fromkeys(self.routes + other.routes), key=len)
        return State(
            # One more than the limit is kept, so that the reader can tell that it was passed.
            (*routes[:MOST_ROUTES], longest),
            tuple((name, _either(self.value_of(name), other.value_of(name))) for name in names),
            self.exported | other.exported,
        )


class Exit(NamedTuple):
    """The state after a command, if it succeeded and if it failed."""

    success: State
    failure: State

    def either(self) -> State:
        return self.success.either(self.failure)


def _either(one: Word, other: Word) -> Word:
    if one == other:
        return one
    return FROM_ENVIRONMENT if one.is_private or other.is_private else FROM_OUTPUT
