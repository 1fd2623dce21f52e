"""Telling that two spellings are the same option, as `-fr` and `--recursive --force` are."""

from collections.abc import Iterator, Sequence

from sayso._policy.programs.catalog import entry_of

# The rest of the word is this option's value, as in `rg -tpy`.
_WITH_VALUE = {"rg": "tTgeABCm", "curl": "XHdoT"}
_SHORTEST_ABBREVIATION = len("--r")


def is_option(word: str) -> bool:
    return word.startswith("-") and word not in ("-", "--")


def has_options(program: str, wanted: Sequence[str], argv: Sequence[str]) -> bool:
    given = {option for word in argv for option in _options_in(program, word)}
    return all(
        any(_is_same(program, option, each) for each in given)
        for word in wanted
        for option in _options_in(program, word)
    )


def without_aliases(program: str, words: Sequence[str]) -> tuple[str, ...]:
    """`npm i` is `npm install`, and `docker container rm` is `docker rm`."""
    aliases = entry_of(program).aliases
    return tuple(aliases.get(word, word) for word in words if aliases.get(word) != "")


def with_values_apart(argv: Sequence[str]) -> Iterator[str]:
    """`--request=POST` and `-XPOST` each give the word `POST` too."""
    for word in argv:
        yield word
        if is_option(word) and (value := word.partition("=")[2] if "=" in word else word[2:]):
            yield value


def _options_in(program: str, word: str) -> Iterator[str]:
    name, entry = word.partition("=")[0], entry_of(program)
    if name in entry.means:
        yield from entry.means[name].split()
    elif program == "git" and word[:1] in ("+", ":") and word[1:2].isalpha():  # a refspec
        yield "--force" if word[0] == "+" else "--delete"
    elif not is_option(word):
        return
    elif word.startswith("--") or entry.one_dash:
        yield f"--{name.lstrip('-')}"
    else:
        for letter in name[1:]:
            yield from entry.means.get(f"-{letter}", f"-{letter}").split()
            if letter in _WITH_VALUE.get(program, ""):
                break


def _is_same(program: str, wanted: str, given: str) -> bool:
    if wanted == given or entry_of(program).one_dash:
        return wanted == given
    if wanted.startswith("--") and given.startswith("--"):
        is_abbreviated = len(given) >= _SHORTEST_ABBREVIATION and wanted.startswith(given)
        return is_abbreviated or given.startswith(f"{wanted}-")  # as `--force-with-lease`
    if given.startswith("--"):
        return _letter_of(program, given).lower() == wanted[1].lower()
    return wanted.startswith("--") and _letter_of(program, wanted) == given[1]


def _letter_of(program: str, option: str) -> str:
    """A short option is taken for any long one with the same initial, unless its entry knows."""
    name = option.removeprefix("--")
    return entry_of(program).letters.get(name) or ("" if name.startswith("no-") else name[:1])
