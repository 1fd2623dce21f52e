"""Whether a program for sed, awk, jq or printf only turns its input into output.

Each check accepts a small, safe part of its language, on which GNU's and BSD's tools agree.
"""

import re

_SED_ADDRESS = r"(?:\d+(?:~\d+)?|\$|\+\d+|/(?:[^/\\\n[]|\\.|\[[^]/\\\n[]+\])*+/I?)"
_SED_COMMAND = (
    rf"[\s;]*(?:{_SED_ADDRESS}(?:, *{_SED_ADDRESS})?)?[ !]*"
    r"(?:[{}]|(?:[pPdDnNgGhHxlqQ=]|"
    # The delimiter may not stand between brackets, where some versions do not count it.
    r"[sy](?P<d>[/|#,:@!%_~])"
    r"(?:(?!(?P=d))(?:[^\\\n[]|\\.|\[(?:(?!(?P=d))(?:\[:\w+:\]|[^]\n[]))+\]))*+(?<!\[\^\])(?P=d)"
    r"(?:(?!(?P=d))(?:[^\\\n]|\\.))*+(?P=d)[gpiI\d]*"
    r") *(?=[;}\n]|\Z))[\s;]*"
)


def is_harmless(language: str, program: str) -> bool:
    return _CHECKS[language](program)


def _sed(program: str) -> bool:
    command, at = re.compile(_SED_COMMAND), 0
    while found := command.match(program, at):
        at = found.end()
    return at == len(program) and "[^]" not in program


def _awk(program: str) -> bool:
    if re.search(r"system|getline|ENVIRON|ARG[VC]|SYMTAB|extension|@|\\\n", program):
        return False
    # With a regular expression or a comment in it, there is no telling where its strings are.
    if not re.search("[/#]", program):
        program = re.sub(r'"(?:[^"\\]|\\.)*"', "", program)
    # Only `print` and `printf` can send their output to a file or a command.
    return not re.search(r">(?!=)|\|", program.partition("print")[2].replace("||", ""))


def _jq(program: str) -> bool:
    not_a_field = r"(?<!\w)(?<![^.]\.)(?<!^\.)"
    return not re.search(rf"{not_a_field}(env|ENV|import|include|modulemeta)\b", program)


def _format(text: str) -> bool:
    """`%n` sets a variable, and zsh takes the value for `%d` as arithmetic, which can too."""
    return not re.search(r"%(?![-\d.]*[sbq])", text.replace("%%", ""))


def _date_format(text: str) -> bool:
    """Any other operand sets the clock."""
    return text.startswith("+")


_CHECKS = {"sed": _sed, "awk": _awk, "jq": _jq, "format": _format, "date format": _date_format}
