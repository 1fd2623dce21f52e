"""Whether a name in a rule was probably meant for a name that is spelt a little differently."""

import functools
import re
from fnmatch import fnmatchcase

from sayso._core.mcp_names import UNKNOWN_SERVER

from .spelling import plain

# Clients and registries add these to a server's own name.
_FILLERS = frozenset({"mcp", "server"})


@functools.lru_cache(maxsize=4096)
def nearly_names(selector: str, glob: str, name: str) -> bool:
    if selector == "server" and name == UNKNOWN_SERVER:
        return bool(glob)
    if not glob or not name:
        return False
    if selector == "user":  # `ann` and `anna` are two people
        return fnmatchcase(plain(name).casefold().strip(), plain(glob).casefold())
    if selector == "tool" and " " in glob and any(is_near(each, name) for each in glob.split()):
        return True
    if selector == "server":
        named, own = ([w for w in _words(each) if w not in _FILLERS] for each in (glob, name))
        if named and own and f"_{'_'.join(named)}_" in f"_{'_'.join(own)}_":
            return True
        if named and own and _is_typo("".join(named), "".join(own), most=2):
            return True
    return is_near(glob, name)


def is_near(glob: str, name: str) -> bool:
    """The same words in another style, such as `deleteFile` for `delete_file`, or one typo."""
    named, own = _words(glob), _words(name)
    if is_restyled(glob, name):
        return True
    if glob.endswith("*"):
        named = _words(glob.rstrip("*"))
        own = own[: len(named)]
    return _is_typo("".join(named), "".join(own), most=1)


def is_restyled(glob: str, name: str) -> bool:
    named, own = _words(glob), _words(name)
    return bool(named) and (
        "".join(named) == "".join(own) or fnmatchcase("_".join(own), "_".join(named))
    )


def _words(name: str) -> list[str]:
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain(name))
    return re.findall(r"(?:[^\W_]|[*?])+", parted.casefold())


def _is_typo(one: str, other: str, *, most: int) -> bool:
    """A short name may have one slip. `db1` is not `db2`, and `get_user` is not `set_user`."""
    if one == other:
        return True
    if re.sub(r"\D", "", one) != re.sub(r"\D", "", other) or min(len(one), len(other)) < 3:
        return False
    if {one[:3], other[:3]} == {"get", "set"}:
        return False
    if len(one) == len(other) == 3:
        return sorted(one) == sorted(other) and _within(one, other, 1)
    return _within(one, other, most if min(len(one), len(other)) >= 8 else 1)


def _within(one: str, other: str, slips: int) -> bool:
    """A slip is a letter that was added, dropped, changed, or swapped with the next."""
    if abs(len(one) - len(other)) > slips:
        return False
    if one == other or not slips:
        return one == other
    pairs = enumerate(zip(one, other, strict=False))
    same = next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))
    one, other = one[same:], other[same:]
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[1::-1]:
        rests.append((one[2:], other[2:]))
    return any(_within(*rest, slips - 1) for rest in rests)
