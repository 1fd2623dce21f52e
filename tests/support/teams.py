"""Setting up a team's people and rules, and reading what was logged."""

from contextlib import closing, contextmanager

from tests.support.internals import Period, Profile, connect


def rule(*lines):
    return "\n".join(['[[rule]]\ntool = "transfer"\neffect = "ask"', *lines, ""])


class Team:
    def __init__(self, ledger, opened):
        self.ledger = ledger
        self.opened = opened
        self.store = opened.database.store
        self.people = opened.people

    def add(self, **groups):
        for name, theirs in groups.items():
            self.people.add(name, Profile(groups=tuple(theirs.split())))

    def logged(self, kind=None):
        return self.opened.audit.changes(kind, Period(), 500)[::-1]

    def refusals(self):
        return [(entry.data["what"], entry.by) for entry in self.logged("refused")]


@contextmanager
def team_of(ledger):
    with closing(connect(getattr(ledger, "database", ledger.url), judges=False)) as local:
        yield Team(ledger, local)
