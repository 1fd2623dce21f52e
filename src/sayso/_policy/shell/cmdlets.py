"""PowerShell's commands that only read, each as the POSIX command that reaches the same files.

Only parameters that are listed here are read, and only by their whole names.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sayso._core.values import truncate

from .script import Argv, Word


class NotPlain(Exception):
    """The command may do more than read the files that it names."""


class Argument(NamedTuple):
    """A word, or several that commas join."""

    written: Argv
    values: Argv  # without their quotes


class Cmdlet(NamedTuple):
    like: str  # the POSIX program
    positions: str = ""  # the parameters that its unnamed arguments fill, in order
    takes: str = ""  # its other parameters with a value
    switches: str = ""


_NARROWING = "filter include exclude"
CMDLETS = {
    "Get-Content": Cmdlet("cat", "path", "totalcount head first tail last encoding", "raw force"),
    "Select-String": Cmdlet(
        "cat",
        "pattern path",
        "context encoding include exclude",
        "simplematch casesensitive list quiet notmatch allmatches raw noemphasis",
    ),
    "Get-ChildItem": Cmdlet(
        "ls", "path filter", f"depth {_NARROWING}", "recurse force name file directory hidden"
    ),
    "Get-Item": Cmdlet("ls", "path", switches="force"),
    "Test-Path": Cmdlet("ls", "path", "pathtype"),
    "Resolve-Path": Cmdlet("ls", "path", switches="relative"),
    "Set-Location": Cmdlet("cd", "path"),
    "Get-Location": Cmdlet("pwd"),
    "Write-Output": Cmdlet("true", "inputobject"),
    "Select-Object": Cmdlet("true", "property", "first last skip index expandproperty", "unique"),
    "Sort-Object": Cmdlet("true", "property", switches="descending unique"),
    "Measure-Object": Cmdlet("true", "property", switches="line word character sum"),
    "Where-Object": Cmdlet("true", "property", "eq ne gt lt like notlike match notmatch"),
    "Format-Table": Cmdlet("true", "property", switches="autosize wrap hidetableheaders"),
    "Format-List": Cmdlet("true", "property"),
    "Out-String": Cmdlet("true", takes="width", switches="stream"),
}
# These programs take the same words on every system, and no cmdlet hides them.
PROGRAMS = ("git", "rg")
# Each cmdlet's name, and then its aliases. Those that write are here for the sake of deny rules.
_NAMES = """
    Get-Content gc cat type, Select-String sls, Get-ChildItem gci ls dir, Get-Item gi,
    Resolve-Path rvpa, Set-Location sl cd chdir, Get-Location gl pwd, Write-Output echo,
    Select-Object select, Sort-Object sort, Measure-Object measure, Where-Object where ?,
    Format-Table ft, Format-List fl, Remove-Item ri rm del erase rd rmdir,
    Move-Item mi mv move, Copy-Item cpi cp copy, Rename-Item rni ren, New-Item ni,
    Add-Content ac, Stop-Process spps kill, Start-Process saps start, Invoke-Expression iex,
    Invoke-WebRequest iwr curl wget, Invoke-RestMethod irm
"""
_GROUPS = [*((name,) for name in CMDLETS), *(tuple(each.split()) for each in _NAMES.split(","))]
_GROUP_OF = {name.lower(): group for group in _GROUPS for name in group}
# Other properties lead to other objects, such as a file's folder or drive.
_PROPERTY = (
    r"(?i)(full|base|directory|file)?name|extension|length|mode|(lastwrite|creation)time|path"
    r"|line(s|number)?|count|words|characters|sum|psiscontainer"
)
_ALLOWED = {
    "property": _PROPERTY,
    "expandproperty": _PROPERTY,
    "erroraction": r"(?i)silentlycontinue|continue|ignore|stop",
    **dict.fromkeys(_NARROWING.split(), r"(?!.*\.\.)[^/\\:]+"),
    # A colon names a provider, as in `env:`, or a file's stream. Two slashes name another machine.
    "path": r"(?![-+]|~[^/\\]|[/\\]{2})([A-Za-z]:[/\\])?[^:\[\]`]+|[A-Za-z]:[/\\]",
    "literalpath": r"(?![-+~]|[/\\]{2})([A-Za-z]:[/\\])?[^:`*?]+",
}
# PowerShell may turn `0x10`, `1kb` or `1.0` into a number, and that into another text.
_NUMBER = r"(?i)(?![1-9]\d{0,8}\Z|0\Z)\+?\.?\d[\da-fx.+-]*(u?[lsy]|[un])?([kmgtp]b)?"

Bound = dict[str, Argv]


def names_of(word: str) -> Argv:
    """Every name of the command that this word starts."""
    name = re.sub(r"\.(exe|com|cmd|bat|ps1)\Z", "", word.rpartition("/")[2].lower())
    return _GROUP_OF.get(name, (name,))


class Pipeline:
    """It remembers the files that flow down it, because `Select-String` opens those."""

    def __init__(self) -> None:
        self._listing: Bound | None = None

    def add(self, arguments: list[Argument], *, is_fed: bool) -> tuple[Word, ...]:
        """The next command's equivalent. Raises `NotPlain`."""
        first, *rest = arguments
        word = first.written[0].lower() if first.written[0].isascii() else ""
        if (program := word.removesuffix(".exe")) in PROGRAMS:
            return tuple(map(Word, (program, *map(_for_program, rest))))
        name = _GROUP_OF.get(word, ("",))[0]
        if name not in CMDLETS:
            raise NotPlain(f"`{truncate(first.values[0], 40)}` is not a plain read in PowerShell")
        like, bound = CMDLETS[name].like, _bind(name, rest)
        files = list(_files_in(bound))
        # Outside Windows these two are programs, which take their words for files as they stand.
        if word in ("cat", "sort"):
            files += [Word(",".join(each.values)) for each in rest if each.written[0][0] != "-"]
            like = "cat"
        if like == "cat" and not (files or is_fed):
            raise NotPlain(f"`{name}` is given nothing to read")
        if name == "Select-String":
            if self._listing is not None:
                return _search_of(self._listing, files)
        elif is_fed and CMDLETS[name].positions.startswith("path"):
            raise NotPlain(f"`{name}` takes its paths from its input")
        elif name in ("Get-ChildItem", "Get-Item"):
            self._listing = bound
        if like == "cd":
            if len(files) != 1 or files[0].glob:
                raise NotPlain(f"it is unclear where `{name}` leads")
            return Word("cd"), *files
        return (Word(like), Word("--"), *files) if files else (Word(like),)


def _bind(name: str, arguments: list[Argument]) -> Bound:
    """Each parameter's values, as PowerShell assigns them: first by name, and then by position."""
    cmdlet, rest = CMDLETS[name], iter(arguments)
    takes = f"{cmdlet.positions} {cmdlet.takes} erroraction".split()
    takes += ["literalpath"] if "path" in takes else []
    given: list[tuple[str, Argument | None]] = []
    unnamed = []
    for argument in rest:
        parameter = ",".join(argument.written)[1:].lower()
        if not argument.written[0].startswith("-"):
            unnamed.append(argument)
        elif parameter in cmdlet.switches.split():
            given.append((parameter, None))
        elif parameter in takes and (value := next(rest, None)):
            given.append((parameter, value))
        else:
            raise NotPlain(f"Sayso does not know `{name} {truncate(argument.written[0], 40)}`")
    named = [parameter.removeprefix("literal") for parameter, _ in given]
    free = [parameter for parameter in cmdlet.positions.split() if parameter not in named]
    if len(unnamed) > len(free) or len(set(named)) < len(named):
        raise NotPlain(f"`{name}` has a word that Sayso did not expect")
    given += zip(free, unnamed, strict=False)
    return {parameter: _values(parameter, each) if each else () for parameter, each in given}


def _values(parameter: str, argument: Argument) -> Argv:
    for written, value in zip(*argument, strict=True):
        is_text = not (written.startswith("-") or re.fullmatch(_NUMBER, written))
        if not (is_text and re.fullmatch(_ALLOWED.get(parameter, "(?s).*"), value)):
            kind = "path of a file" if parameter.endswith("path") else "value"
            raise NotPlain(f"`{truncate(value, 80)}` is not a plain {kind}")
    return argument.values


def _files_in(bound: Bound) -> Iterator[Word]:
    """A cmdlet expands wildcards itself, even in quotes, and takes `\\` for `/` on every system."""
    for path in (*bound.get("path", ()), *bound.get("literalpath", ())):
        path = path.replace("\\", "/")
        yield Word(path, glob=path if "*" in path or "?" in path else None)


def _search_of(listing: Bound, named: list[Word]) -> tuple[Word, ...]:
    """What `Get-ChildItem | Select-String` reads, as `find` would read it."""
    places = list(map(_not_an_option, _files_in(listing))) or [Word(".")]
    globs = listing.get("filter", ())
    if "recurse" in listing or "depth" in listing or "include" in listing:
        # Any other name would be looked for in all the folders beside it.
        places = [Word(place.text, must_be_folder=True) for place in places]
    if "recurse" in listing and "literalpath" not in listing:  # Windows PowerShell ignores it there
        globs = globs or listing.get("include", ())
    if named:
        raise NotPlain("it is unclear which files `Select-String` reads")
    words = []
    if all(re.fullmatch(r"\*\.\w+", glob) for glob in globs):
        for glob in globs:  # a short name has three letters of a longer ending
            words += ["-iname", f"{glob}*" if len(glob) == len("*.abc") else glob]
    return Word("find"), *places, *map(Word, (*words, "-exec", "cat", "{}", ";"))


def _not_an_option(place: Word) -> Word:
    """`find` would take a file named `-path` or `!` for a part of its search."""
    text = place.text if re.match(r"[/~]|.:", place.text) else f"./{place.text}"
    return Word(text, glob=place.glob and text)


def _for_program(argument: Argument) -> str:
    """A word that every version of PowerShell, on every system, hands to a program as it stands."""
    written, value = argument.written[0], argument.values[0]
    is_changed = (
        len(argument.written) > 1
        or re.search(r'(?s)\A\Z|\A~|\A--%\Z|"|\s.*\\\Z', value)
        or (written == value and re.search(r"[*?]|\A-[^-].*[.:]|\A-[.:]", written))
    )
    if is_changed:
        raise NotPlain(f"PowerShell may change `{truncate(written, 80)}` on its way to a program")
    if re.match(r"(--[\w-]+=)?[\w.-]{2,}:[/\\]", value):
        raise NotPlain(f"`{truncate(value, 80)}` may name one of PowerShell's own drives")
    return value
