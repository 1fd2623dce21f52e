"""Changes that can switch a gate off, or make a harmless command run a program.

A wide allow, such as one for all writes in the project, is not meant for these. So they ask,
unless an allow rule names the file or the command itself.
"""

import re

from sayso._policy.programs.catalog import catalog, program_of
from sayso._policy.programs.usage import usage_of
from sayso._policy.shell.script import Argv

from .globs import has_wildcard
from .paths import is_steering_file
from .scope import Parts, RuleScope

_READING_TOOL = (
    r"(?i)(\A|[_.-])(read|get|list|ls|search|find|grep|glob|view|show|stat|directory_tree)"
    r"(?-i:\Z|[_.A-Z-])|\Agit_(status|diff|log|add)"
)
# fmt: off
_WRITERS = frozenset({
    "chmod", "cp", "curl", "dd", "install", "ln", "mkdir", "mv", "patch", "perl", "rm", "rmdir",
    "rsync", "sed", "sponge", "tar", "tee", "touch", "truncate", "unlink", "unzip", "wget", "yq",
})
# fmt: on
_WHY = "which can switch a gate off or make a harmless command run a program"


def steered_by(tool: str, parts: Parts, allowing: list[RuleScope]) -> str | None:
    """Why the call needs a person, if it makes such a change."""
    if not parts.is_command and re.search(_READING_TOOL, tool):
        return None
    targets = parts.targets
    for at, touch in enumerate(targets.touches):
        if parts.is_command:
            forms = parts.variants[at].forms
            if _is_named(parts.argvs[at], allowing):
                continue
            if setter := next(filter(_changes_settings, forms), None):
                return f"it changes {program_of(setter)}'s settings, {_WHY}"
            writes = parts.action(at).writes
            if not (writes or parts.variants[at].doubt or any(map(_writes, forms))):
                continue
        for path in (*touch.paths, *touch.also):
            folded = f"{path}/".casefold()
            is_own = any(folded.startswith(f"{own}/".casefold()) for own in targets.own)
            # With a HEAD, git takes any folder for a repository, and reads its `config`.
            is_head = path.upper().endswith("/HEAD") and not parts.is_command
            if (is_own or is_head or is_steering_file(path)) and not any(
                is_steering_file(each.text.removesuffix("/**")) and each.matches(path, targets)
                for scope in allowing
                for each in scope.paths
            ):
                return f"it changes {path}, {_WHY}"
    return None


def _is_named(argv: Argv, allowing: list[RuleScope]) -> bool:
    return any(
        pattern.matches(argv)
        and (not has_wildcard(pattern.text) or _changes_settings(pattern.readings[-1]))
        for scope in allowing
        for pattern in scope.commands
    )


def _writes(argv: Argv) -> bool:
    if (program := program_of(argv)) == "sed":
        return any(word.startswith("--i") or re.match(r"-\w*i", word) for word in argv)
    if program == "git":
        return not {"checkout", "restore", "mv", "rm"}.isdisjoint(argv)
    return program in _WRITERS


def _changes_settings(argv: Argv) -> bool:
    program = program_of(argv)
    return catalog().may_steer(program) and usage_of((program, *argv[1:])).entry.steers
