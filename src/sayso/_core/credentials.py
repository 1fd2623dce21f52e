"""Masking the tokens, keys and passwords in arguments that nobody marked as secret.

Approvers see an open call unmasked. The masks are for what travels further or is kept longer:
summaries, notices, logs, exports and calls that have ended. A mask replaces only the credential,
and no pattern matches across shell syntax, so the rest of a command stays readable.
"""

import re
from itertools import repeat
from typing import Any

from msgspec.structs import replace

from .model.background import Background
from .model.call import Call, Request
from .redaction import BLANK, scrub
from .values import Arguments, digest

# A name that ends in a `_PASSWORD` word always holds a credential. One that ends in a `_MAYBE` word
# does only if its value looks random, because a `token` can also be a currency.
_PASSWORD = (
    r"passw(?:or)?d|passphrase|api[_-]?key|(?:secret|access|private)[_-]?key|client[_-]?secret"
)
_MAYBE = r"token|secret|authorization|auth|credentials?|cookie"
_NAME = re.compile(rf"(?i)(?:(?P<sure>{_PASSWORD})|{_MAYBE})$")
_NO_CREDENTIAL = re.compile(r"(?i)(?:page|next|cursor|continuation|sync|idempotency)[_-]?token$")
_RANDOM = re.compile(r"(?!0x)(?=.*\d)(?=.*[A-Za-z])[\w.~+=%-][\w.~+/=%-]{11,}", re.ASCII)

_WORD = r"[\w.~+/=%-]"
# In each pattern, the last group that matches is the credential.
_SHAPES = re.compile(
    rf"""
    (?<![\w-]) (?:
        (?:sk-|[sr]k_live_|[sr]k_test_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-
          |AIza|ya29\.|npm_|pypi-|hf_|sayso_) ((?=[\w.-]{{0,99}}[A-Z0-9])[\w.-]{{16,}})
      | A[KS]IA ([A-Z0-9]{{16}})\b
      | eyJ ([\w-]{{8,}}\.eyJ[\w-]{{8,}}\.[\w-]*)
      | (?:[Bb]earer|Basic)\ ((?=[A-Za-z.~+/_-]{{0,99}}[\d=]){_WORD}{{12,}})
    )
    | ://[\w.%+~-]{{0,99}}: ([\w.~+%!*,=-]+) @
    | PRIVATE\ KEY-----((?:[A-Za-z0-9+/=]{{16,}}|[A-Za-z0-9+/=]*(?=\s*-----END)|\r?\n|\\n){{1,500}})
    """,
    re.VERBOSE | re.ASCII,
)
# Such as `API_KEY=…`, `--password …` and `"token": "…"`.
_ASSIGNMENT = re.compile(
    rf"""(?i)(?P<name>(?:(?<=[_-])|\b)(?:page|next)[_-]?token|{_PASSWORD}|{_MAYBE})"""
    rf"""(?P<sign>["']?[=:] ?["']?| )(?P<value>[\w.~+=%@!][\w.~+/=%@!-]{{3,}})(?![(\[\w])""",
    re.ASCII,
)
_SHORTEST_ELSEWHERE = 6  # masking a shorter one would hide ordinary words in results


def masked(arguments: Arguments) -> Arguments:
    """A copy of the arguments with each credential masked."""
    result: Arguments = _mask(arguments, "", set())
    return result


def found_in(*every: Arguments | None) -> set[str]:
    """The credentials in any of these arguments."""
    found: set[str] = set()
    texts: set[tuple[str, str]] = set()
    for arguments in filter(None, every):
        _add_texts(arguments, "", texts)
    for name, text in texts:
        _mask(text, name, found)
    return found


def _add_texts(value: Any, name: str, texts: set[tuple[str, str]]) -> None:
    """Collect the strings in a list or an object, each with the name that it is stored under."""
    for key, member in value.items() if isinstance(value, dict) else zip(repeat(name), value):
        if isinstance(member, str):
            texts.add((key, member))
        elif isinstance(member, (dict, list)):
            _add_texts(member, key, texts)


def of_call(call: Call) -> set[str]:
    """The credentials in a call's background and arguments, before or after any edit."""
    found = found_in(call.arguments, call.sent, call.original_arguments, call.original_sent)
    return found | _of_background(call.background)


def _of_background(background: Background | None) -> set[str]:
    return found_in(background.context, {"": background.model_said}) if background else set()


def _masked_background(background: Background | None, found: set[str]) -> Background | None:
    return background and Background(
        context=without(masked(background.context), found),
        model_said=without(_mask(background.model_said, "", set()), found),
    )


def without(value: Any, credentials: set[str]) -> Any:
    """A copy of a JSON value, such as a result, with these credentials masked wherever they are."""
    return scrub(value, (each for each in credentials if len(each) >= _SHORTEST_ELSEWHERE))


def masked_request(request: Request, also: set[str] | None = None) -> Request:
    """A copy of a request with its own credentials masked, and those in `also`."""
    found = found_in(request.arguments, request.previous_arguments) | (also or set())
    found |= _of_background(request.background)
    if not found:
        return request
    texts = ("summary", "details", "previous_details", "reason", "message", "metadata")
    return replace(
        request,
        arguments=masked(request.arguments),
        previous_arguments=request.previous_arguments and masked(request.previous_arguments),
        background=_masked_background(request.background, found),
        changes=tuple(without(list(request.changes), found)),
        explanation=None,  # it repeats the command in pieces
        **{name: without(getattr(request, name), found) for name in texts},
    )


def masked_call(call: Call) -> Call:
    """A copy of a call with its credentials masked.

    `input_hash` remains the hash of what ran, and `masked_hash` is the hash of the masked copy.
    """
    if not (found := of_call(call)):
        return call
    arguments = masked(call.arguments)
    return replace(
        call,
        arguments=arguments,
        masked_hash=digest(arguments),
        sent=None,
        original_sent=None,
        background=_masked_background(call.background, found),
        original_arguments=call.original_arguments and masked(call.original_arguments),
        targets=None,  # they list a command's words as possible paths, credentials included
        original_targets=None,
        reason=without(call.reason, found),
        ruling=replace(call.ruling, reason=without(call.ruling.reason, found), explanation=None),
        revalidation=call.revalidation
        and replace(
            call.revalidation, changes=tuple(without(list(call.revalidation.changes), found))
        ),
        request=call.request and masked_request(call.request, found),
    )


def _mask(value: Any, name: str, found: set[str]) -> Any:
    """Mask a JSON value that is stored under `name`, and add each credential to `found`."""
    if isinstance(value, dict):
        return {key: _mask(member, key, found) for key, member in value.items()}
    if isinstance(value, list):
        return [_mask(member, name, found) for member in value]
    if not isinstance(value, str) or len(value) < 4 or value.startswith("[secret"):
        return value
    if _is_credential(name, value):
        found.add(value)
        return BLANK

    def hide(match: re.Match[str]) -> str:
        group = match.lastindex or 0
        if len(credential := match[group].strip()) < 4:
            return match[0]
        found.add(credential)
        start, end = (each - match.start() for each in match.span(group))
        return match[0][:start] + BLANK + match[0][end:]

    def hide_assigned(match: re.Match[str]) -> str:
        before = match.string[max(0, match.start() - 30) : match.start()]
        is_prose = match["sign"] == " " and not re.search(r"--[\w-]*$", before)
        if is_prose or not _is_credential(match["name"], match["value"]):
            return match[0]
        return hide(match)

    return _ASSIGNMENT.sub(hide_assigned, _SHAPES.sub(hide, value))


def _is_credential(name: str, value: str) -> bool:
    named = _NAME.search(name[-40:])
    if not named or _NO_CREDENTIAL.search(name[-40:]):
        return False
    return bool(named["sure"] or _RANDOM.fullmatch(value))
