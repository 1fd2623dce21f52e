"""Which environment variables can change what a command runs."""

import re

from sayso._policy.shell.script import Word

# These change how output looks, or how hard a program works.
_HARMLESS = (
    r"CI|NO_COLOR|FORCE_COLOR|CLICOLOR(_FORCE)?|TERM|COLUMNS|LINES|LANG|LC_[A-Z]+|TZ"
    r"|PYTHON(UNBUFFERED|DONTWRITEBYTECODE|HASHSEED|UTF8)|RUST_(BACKTRACE|LOG)|CARGO_TERM_COLOR"
    r"|CGO_ENABLED|GOMAXPROCS|NODE_NO_WARNINGS"
)
_HARMLESS_VALUES = (
    r"(GIT_|GH_)?PAGER=(cat)?|GIT_EDITOR=(true|:)|(NODE|RAILS|RACK|MIX|APP)_ENV=test"
    r"|NODE_OPTIONS=--max[-_]old[-_]space[-_]size=\d+"
    r"|NODE_OPTIONS=--(experimental-vm-modules|no-warnings)|RUST(DOC)?FLAGS=-D ?warnings"
)
# These choose the programs that run, load code into them, or steer the shell.
_LOADING = (
    r"(?i)(c?d|f|man|module_)?path|home|ifs|(bash_)?env|shell(opts)?|ps\d|(old)?pwd|zdotdir"
    r"|(read)?nullcmd|globignore|execignore|posixly_correct|(opt|hist)(ind|cmd)|s?random|seconds"
    r"|(ld|dyld|git|gh|bash|xdg|sayso|npm_config|ssh|less)_.*|.*(_proxy|pager|editor|_wrapper)"
    r"|.*(_options|opts?|flags|startup|config_path)"
)


def is_harmless(name: str, value: str) -> bool:
    if re.fullmatch(_HARMLESS, name):
        return re.fullmatch(r"[\w.,=:+-]*(/[A-Z]\w+)?", value) is not None
    return re.fullmatch(_HARMLESS_VALUES, f"{name}={value}") is not None


def loads_code(name: str) -> bool:
    return re.fullmatch(_LOADING, name) is not None


def can_be_in_kind(name: str, value: Word) -> bool:
    """Whether a person can tell from this very setting what they say "always" to."""
    if name == "PATH" and not value.is_private:  # with fixed folders in front of the usual ones
        return re.fullmatch(r"(~?/[^$:`]*:)+\$(PATH|\{PATH\})", value.text) is not None
    return not (value.unknown or loads_code(name))
