"""Who may decide a request, and how many approvals it still lacks."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sayso._core.model.decision import GROUP, Requirement


class Voter(NamedTuple):
    """A person who answers a request, as the directory knows them."""

    name: str
    groups: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()  # other names, such as those an agent uses for its user
    waited: float = 0  # how long the request had been open when they answered
    has_passkey: bool = False
    same_as: str | None = None  # the person's real name, if `name` is an alias or address

    @property
    def identity(self) -> str:
        """The person behind the name. Two approvals with one identity count once."""
        return folded(self.same_as or self.name)

    @property
    def known_as(self) -> set[str]:
        return {self.identity, *map(folded, self.aliases)}

    @property
    def names(self) -> set[str]:
        """The names by which a rule can refer to this person: their own, and their groups'."""
        own = () if self.name.startswith(GROUP) else (self.name,)
        return {*own, *(GROUP + group for group in self.groups)}


def folded(name: str) -> str:
    """A name without case, outer spaces or invisible characters.

    Use it only where treating two names as one is the safe mistake.
    """
    if not name.isascii():
        letters = unicodedata.normalize("NFKC", name)
        name = "".join(each for each in letters if unicodedata.category(each) != "Cf")
    return name.strip().casefold()


def is_same_person(one: Voter, other: Voter) -> bool:
    """Whether the two have the same name, or one's name is an alias of the other."""
    return one.identity in other.known_as or other.identity in one.known_as


def is_open_to_all(requirements: Sequence[Requirement]) -> bool:
    """Whether anyone may decide.

    That is so if no requirement names approvers, or if one that names nobody needs more approvals
    than any that does.
    """
    named = max((each.quorum for each in requirements if each.approvers), default=0)
    return not named or any(each.quorum > named for each in requirements if not each.approvers)


def is_barred(voter: Voter, requirements: Iterable[Requirement]) -> bool:
    """Whether a requirement excludes this person, for example as the call's own user."""
    return any(folded(name) in voter.known_as for each in requirements for name in each.excluded)


def is_eligible(voter: Voter, requirements: Sequence[Requirement]) -> bool:
    """Whether this person may approve or deny a request that has these requirements."""
    if not requirements:
        return True
    if is_barred(voter, requirements):
        return False
    return is_open_to_all(requirements) or any(
        voter.names.intersection(each.approvers) or _is_escalated_to(voter, each)
        for each in requirements
    )


def may_count(voter: Voter, requirements: Sequence[Requirement]) -> bool:
    """Whether this person's approval would count if nobody had approved yet."""
    return not requirements or missing(requirements, [voter]) < missing(requirements, [])


def missing(requirements: Sequence[Requirement], voters: Iterable[Voter]) -> int:
    """How many approvals are still needed after those of `voters`. Zero meets the quorum."""
    if not requirements:
        return 0 if any(voters) else 1
    return sum(empty_seats(requirements, voters))


def empty_seats(requirements: Sequence[Requirement], voters: Iterable[Voter]) -> list[int]:
    """How many approvals each requirement still needs.

    A seat is one needed approval. A person can fill one seat in every requirement.
    """
    eligible = [voter for voter in voters if is_eligible(voter, requirements)]
    return [each.quorum - _filled_seats(each, eligible) for each in requirements]


def _is_escalated_to(voter: Voter, requirement: Requirement) -> bool:
    """Whether an escalation had brought this person in by the time they answered."""
    return any(
        voter.waited >= step.after and voter.names.intersection(step.to)
        for step in requirement.escalations
    )


def _filled_seats(requirement: Requirement, voters: list[Voter]) -> int:
    """How many of a requirement's seats these people can fill.

    Someone in two groups may fill a seat of either but not both, so this is a bipartite matching.
    """
    shares: list[tuple[tuple[str, ...], int]]
    shares = [((GROUP + each.group,), each.count) for each in requirement.per_group]
    people = [next(each for each in voters if is_same_person(each, voter)) for voter in voters]
    seats = [
        {
            person.identity
            for voter, person in zip(voters, people, strict=True)
            if (voter.has_passkey or not requirement.needs_passkey)
            and (
                not names or voter.names.intersection(names) or _is_escalated_to(voter, requirement)
            )
        }
        for names, count in shares or [(requirement.approvers, requirement.quorum)]
        for _ in range(min(count, len(voters)))
    ]
    seat_of: dict[str, int] = {}

    def fill(seat: int, tried: set[str]) -> bool:
        for name in seats[seat]:
            if name not in tried:
                tried.add(name)
                if name not in seat_of or fill(seat_of[name], tried):
                    seat_of[name] = seat
                    return True
        return False

    return sum(fill(seat, set()) for seat in range(len(seats)))
