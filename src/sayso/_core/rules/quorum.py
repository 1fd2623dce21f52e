"""Who may decide a request, and how many approvals it still lacks."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sayso._core.model.decision import GROUP, Requirement


class Voter(NamedTuple):
    name: str
    groups: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()  # by which an agent may name them as its user
    waited: float = 0  # how long the request had been open when they answered
    has_passkey: bool = False
    same_as: str | None = None  # the person whose address or other spelling the name is

    @property
    def identity(self) -> str:
        """What counts once."""
        return folded(self.same_as or self.name)

    @property
    def known_as(self) -> set[str]:
        return {self.identity, *map(folded, self.aliases)}

    @property
    def names(self) -> set[str]:
        """All that a rule can call them."""
        own = () if self.name.startswith(GROUP) else (self.name,)
        return {*own, *(GROUP + group for group in self.groups)}


def folded(name: str) -> str:
    """For comparing names where taking two for one is the safe mistake."""
    if not name.isascii():
        letters = unicodedata.normalize("NFKC", name)
        name = "".join(each for each in letters if unicodedata.category(each) != "Cf")
    return name.strip().casefold()


def is_same_person(one: Voter, other: Voter) -> bool:
    """Whether they have one name, or the directory knows either by the other's name."""
    return one.identity in other.known_as or other.identity in one.known_as


def is_open_to_all(requirements: Sequence[Requirement]) -> bool:
    """A rule that names nobody opens a request to all only if those named are too few for it."""
    named = max((each.quorum for each in requirements if each.approvers), default=0)
    return not named or any(each.quorum > named for each in requirements if not each.approvers)


def is_barred(voter: Voter, requirements: Iterable[Requirement]) -> bool:
    return any(folded(name) in voter.known_as for each in requirements for name in each.excluded)


def is_eligible(voter: Voter, requirements: Sequence[Requirement]) -> bool:
    if not requirements:
        return True
    if is_barred(voter, requirements):
        return False
    return is_open_to_all(requirements) or any(
        voter.names.intersection(each.approvers) or _stands_in(voter, each) for each in requirements
    )


def may_count(voter: Voter, requirements: Sequence[Requirement]) -> bool:
    """Whether this yes could fill some seat, were all of them free."""
    return not requirements or missing(requirements, [voter]) < missing(requirements, [])


def missing(requirements: Sequence[Requirement], voters: Iterable[Voter]) -> int:
    if not requirements:
        return 0 if any(voters) else 1
    return sum(empty_seats(requirements, voters))


def empty_seats(requirements: Sequence[Requirement], voters: Iterable[Voter]) -> list[int]:
    """For each requirement. A yes counts toward every rule, and fills one seat in each."""
    eligible = [voter for voter in voters if is_eligible(voter, requirements)]
    return [each.quorum - _seated(each, eligible) for each in requirements]


def _stands_in(voter: Voter, requirement: Requirement) -> bool:
    return any(
        voter.waited >= step.after and voter.names.intersection(step.to)
        for step in requirement.escalations
    )


def _seated(requirement: Requirement, voters: list[Voter]) -> int:
    """The most seats that these people can fill at once: a bipartite matching."""
    shares: list[tuple[tuple[str, ...], int]]
    shares = [((GROUP + each.group,), each.count) for each in requirement.per_group]
    people = [next(each for each in voters if is_same_person(each, voter)) for voter in voters]
    seats = [
        {
            person.identity
            for voter, person in zip(voters, people, strict=True)
            if (voter.has_passkey or not requirement.needs_passkey)
            and (not names or voter.names.intersection(names) or _stands_in(voter, requirement))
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
