"""What well-known programs read besides the files that their arguments name."""

import itertools

from .commands import Argv, program_of
from .credentials import Search

# fmt: off
# These touch what they name. Any other program may also read the folder that it runs in.
NAMING_ALL = frozenset({
    "cat", "cd", "cmp", "cp", "diff", "head", "mkdir", "mv", "nl", "rm", "rmdir", "stat", "tail",
    "touch", "wc",
})
_SEARCHING = frozenset({
    "grep", "egrep", "fgrep", "rgrep", "zgrep", "ugrep", "ug", "rg", "rga", "ag", "ack", "sift",
})
# Given a folder, these read or change the files in it.
_DESCENDING = _SEARCHING | {
    "7z", "bsdtar", "chgrp", "chmod", "chown", "cp", "diff", "ditto", "gzip", "mv", "rclone", "rm",
    "rsync", "scp", "tar", "zip",
}
# These can print any file of the repository, from any folder of it.
_GIT_READERS = frozenset({
    "archive", "bundle", "cat-file", "diff", "diff-files", "diff-index", "diff-tree", "difftool",
    "fast-export", "format-patch", "grep", "log", "range-diff", "reflog", "show", "whatchanged",
})
_GIT_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")
_QUIET_LOG = (
    "--oneline", "--graph", "--all", "--decorate", "--format", "--pretty", "--author", "--since",
    "--until", "--max-count", "--stat", "--name-", "--no-merges", "--date", "--reverse", "-n",
)
_LIST_OPTIONS = ("--files0-from", "--files-from", "-files0-from", "--pathspec-from-file")
# The letters of the short options with which each follows links, and then its long ones.
_FOLLOWING = {
    "grep": ("RS", "--der"), "egrep": ("RS", "--der"), "fgrep": ("RS", "--der"),
    "rg": ("L", "--follow"), "ag": ("f", "--follow"), "ack": ("", "--follow"),
    "cp": ("L", "--der"), "tar": ("h", "--der"), "rsync": ("Lk", "--copy-"),
    "find": ("L", "-follow"), "chown": ("L", "--der"),
}
_ALWAYS_FOLLOWING = frozenset({"diff", "scp", "zip"})
# fmt: on
_PLAIN_SEARCH_FLAGS = frozenset("rnilwcovsqhHEFIP")  # none takes a value
_FILTERS = ("--include", "--glob", "--iglob", "-g")


def descends(argv: Argv) -> bool:
    return program_of(argv) in _DESCENDING or _acts_on_finds(argv)


def reads_repository(argv: Argv) -> bool:
    verb, *rest = git_verb(argv) or ("",)
    options = [word for word in rest if word.startswith("-") and not word[1:].isdigit()]
    if verb in ("log", "reflog"):
        return not all(option.startswith(_QUIET_LOG) for option in options)
    if verb in ("status", "commit"):  # with -v they print the diff
        return any(o.startswith("--v") or (o[1:2] != "-" and "v" in o) for o in options)
    return verb in _GIT_READERS or (verb == "stash" and rest[:1] in (["show"], ["list"]))


def git_verb(argv: Argv) -> Argv:
    """Git's subcommand and what follows it. It is empty for any other program."""
    if program_of(argv) != "git":
        return ()
    for at in range(1, len(argv)):
        if not argv[at].startswith("-") and argv[at - 1] not in _GIT_WITH_VALUE:
            return argv[at:]
    return ()


def searches_its_folder(argv: Argv) -> bool:
    """Unless it is plainly given a pattern and a place, a recursive search starts where it runs."""
    program = program_of(argv)
    if _acts_on_finds(argv):
        return program != "find" or argv[1].startswith(("-", "(", "!"))
    if program not in _SEARCHING:
        return False
    options = [word for word in argv[1:] if word.startswith("-")]
    is_grep = program.endswith("grep")
    if is_grep and program != "rgrep" and not any(set(option) & set("rRd") for option in options):
        return False
    are_plain = all(
        option.startswith(("--include=", "--exclude=", "--exclude-dir=", "--glob=", "--type="))
        or set(option[1:]) <= _PLAIN_SEARCH_FLAGS - set("" if is_grep else "rE")
        for option in options
    )
    return not are_plain or len(argv) - len(options) < 3


def unnamed_files(argv: Argv, *, has_folders: bool) -> str | None:
    """Why nobody can tell from its words which files the command reads."""
    program = program_of(argv)
    is_listed = any(word.startswith(_LIST_OPTIONS) for word in argv)
    if is_listed or program in ("xargs", "parallel", "cpio") or (program == "tar" and "-T" in argv):
        return "it takes the names of its files from a list"
    letters, long = _FOLLOWING.get(program, ("", "\0"))
    follows = program in _ALWAYS_FOLLOWING or any(
        word.startswith(long) or (word[:1] == "-" != word[1:2] and set(word) & set(letters))
        for word in argv[1:]
    )
    return "it follows the links in a folder" if follows and has_folders else None


def other_folders(argv: Argv) -> list[str]:
    """Where an option such as `git -C` makes its relative paths start."""
    if program_of(argv) not in ("git", "make", "tar", "env"):
        return []
    names = ("-C", "--directory", "--chdir", "--work-tree")
    found = [argv[at + 1] for at in range(len(argv) - 1) if argv[at] in names]
    return found + [word.partition("=")[2] for word in argv if word.partition("=")[0] in names[1:]]


def search_by(argv: Argv) -> Search:
    program = program_of(argv)
    if program == "git":
        return Search(skips_ignored=not any(w.startswith(("--no-i", "--no-exc")) for w in argv))
    if program not in ("grep", "rg"):
        return Search()
    globs = [argv[at + 1] for at in range(len(argv) - 1) if argv[at] in _FILTERS]
    globs += [w.partition("=")[2] for w in argv if "=" in w and w.partition("=")[0] in _FILTERS]
    plain = _PLAIN_SEARCH_FLAGS - set("" if program == "grep" else "rE")
    # A filter that follows an option which may take a value could be just that value.
    is_doubtful = any(
        word.partition("=")[0] in _FILTERS and not _is_whole(before, plain)
        for before, word in itertools.pairwise(argv)
    )
    clusters = [word for word in argv if word[:1] == "-" != word[1:2] and word != "-g"]
    if program == "grep":
        # After an --exclude, an --include narrows nothing.
        is_sure = not is_doubtful and not any(w.startswith("--exclude=") or w == "--" for w in argv)
        return Search(tuple(globs) if is_sure else ())
    reads_all = any(set(cluster) & set("ug") for cluster in clusters) or any(
        word.startswith(("--no-ignore", "--unrestricted", "--ignore-file")) for word in argv
    )
    globs = [glob for glob in globs if glob[:1] != "!"]
    if is_doubtful or "--" in argv or any("g" in cluster for cluster in clusters):
        return Search(skips_ignored=not globs and not reads_all)
    return Search(tuple(globs), skips_ignored=not reads_all)


def _is_whole(word: str, flags: frozenset[str]) -> bool:
    """Whether it can't be an option that takes the next word for its value."""
    return word[:1] != "-" or "=" in word or word[-1].isdigit() or set(word[1:]) <= flags


def _acts_on_finds(argv: Argv) -> bool:
    if (program := program_of(argv)) == "find":
        return any(word.startswith(("-exec", "-ok", "-delete")) for word in argv)
    return program in ("fd", "fdfind") and any(w.startswith(("-x", "-X", "--exec")) for w in argv)
