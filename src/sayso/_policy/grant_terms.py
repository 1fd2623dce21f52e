"""What a grant covers: its terms, checked and put into words."""

import functools
import math
import re
from datetime import datetime, timedelta
from decimal import Decimal

from msgspec import to_builtins
from msgspec.structs import replace

from sayso._core import known_tools
from sayso._core.durations import roughly, seconds
from sayso._core.errors import InvalidInput, suggest
from sayso._core.model.call import Call
from sayso._core.rules.grants import Grant, Terms, tool_hash
from sayso._core.values import canonical, check_text, digest, same, truncate
from sayso._system.text import listed

from .amounts import ZERO, add, amount_of, in_words, limit_of
from .conditions import Condition, Unevaluable
from .rules import variables_of

LONGEST = 30 * 86400

_AMOUNT = re.compile(r"(?i)(^|_)(amount(_[a-z]{3})?|total|price|cost|quantity|qty|cents)$")
_FILE = {*known_tools.FILE_NAMES, "notebook_path"}
_CONTENT = {
    *(*known_tools.CONTENT_NAMES, *known_tools.OLD_TEXT_NAMES, *known_tools.NEW_TEXT_NAMES),
    *("edits", "new_source"),
}

_compiled = functools.lru_cache(maxsize=20_000)(Condition)


def narrowest(call: Call) -> Terms:
    """The least that would save a prompt: this call again, for less, or to the same file."""
    arguments = call.arguments
    at_most = {
        name: Decimal(repr(value))
        for name, value in arguments.items()
        if type(value) in (int, float) and 1e-99 < value < 1e99 and _AMOUNT.search(name)
    }
    free = _CONTENT if _FILE & arguments.keys() else set()
    if call.origin == "hook" and "command" in arguments:
        free = {"description"}  # the model's own caption of a command, new each time
    return Terms(
        scope="chat" if call.chat_id else "agent",
        at_most=at_most,
        vary=tuple(name for name in arguments if name in free),
    )


def draft(
    call: Call, terms: Terms, now: datetime, *, id: str, by: str, authentication: str
) -> Grant:
    """The grant that these terms make from this call. Raises if they are not sound."""
    if (life := seconds(terms.expires, "A grant's expires")) > LONGEST:
        raise InvalidInput(f"A grant lasts at most {roughly(LONGEST)}.")
    if terms.uses is not None and not 0 < terms.uses < 10**9:
        raise InvalidInput(f"uses must be a whole number from 1, not {terms.uses}.")
    at_most = _limits(call, terms.at_most, "at most")
    total = _limits(call, terms.total, "total")
    vary = _varying(call, terms)
    fixed = {} if "*" in vary else call.arguments
    grant = Grant(
        id=id,
        by=by,
        authentication=authentication,
        created_at=now,
        expires_at=now + timedelta(seconds=life),
        call_id=call.id,
        name=call.name,
        server=call.server,
        agent=None if terms.scope == "any" else call.agent,
        tenant=call.tenant,
        user=call.user,
        chat_id=call.chat_id if terms.scope == "chat" else None,
        tool_hash=tool_hash(call),
        same={name: fixed[name] for name in fixed if name not in (*vary, *at_most, *total)},
        vary=vary,
        at_most=at_most,
        when=terms.when,
        places=_places(call, vary),
        max_uses=terms.uses,
        total=total,
        spent=dict.fromkeys(total, ZERO),
    )
    if not (grant.same or at_most or total or grant.when or grant.max_uses or grant.chat_id):
        raise InvalidInput(
            "That grant has no bound but time. Limit its arguments, uses, total or chat."
        )
    return replace(grant, reach=_in_words(grant, life, is_placed=call.place is not None))


def _places(call: Call, vary: tuple[str, ...]) -> str:
    """A path or a command that may not vary must also still lead to the same files."""
    arguments, touches = call.arguments, call.targets.touches if call.targets else ()
    if call.name in (*known_tools.SEARCHES, known_tools.PATCH_TOOL) or known_tools.command_names(
        arguments
    ):
        # These find their files from several arguments together.
        free = dict.fromkeys(vary, "")
        texts = {"cmd", *known_tools.PATCH_NAMES, *known_tools.SEARCHES.get(call.name, ())}
        names = [""] * (0 if known_tools.path_names(free) or texts & free.keys() else len(touches))
    else:
        names = [
            name
            for name in known_tools.path_names(arguments)
            for _ in known_tools.each(arguments[name])
        ]
    fixed = [pair for pair in zip(names, touches, strict=False) if {"*", pair[0]}.isdisjoint(vary)]
    return digest([call.place, to_builtins(sorted(fixed, key=lambda pair: pair[0]))])


def _varying(call: Call, terms: Terms) -> tuple[str, ...]:
    for name in terms.vary:
        if name != "*" and name not in call.arguments:
            raise InvalidInput(
                f"{call.name} has no argument {name!r}. {suggest(name, call.arguments)}"
            )
    if terms.when is None:
        return terms.vary
    _compiled(check_text(terms.when, "A grant's condition") or "")
    for name in call.definition.secret:
        if name in re.findall(r"\w+", terms.when):
            raise InvalidInput(
                f"The argument {name} is secret, so no grant's condition may read it."
            )
    return tuple(dict.fromkeys((*terms.vary, *re.findall(r"\bargs\.(\w+)", terms.when))))


def _limits(call: Call, given: dict[str, Decimal], what: str) -> dict[str, Decimal]:
    for name in given:
        if type(call.arguments.get(name)) not in (int, float):
            raise InvalidInput(f"{call.name} has no number called {name!r} to take a {what} of.")
    return {name: limit_of(value, f"The {what} of {name}") for name, value in given.items()}


def covers(grant: Grant, call: Call) -> dict[str, Decimal] | None:
    """The grant's totals with this call counted, if it covers the call. Raises `Unevaluable`.

    Secrets stay masked, or anyone who may grant could guess them with conditions.
    """
    arguments = call.arguments
    if (grant.name, grant.server, grant.user) != (call.name, call.server, call.user):
        return None
    if grant.tenant != call.tenant:
        return None
    if grant.agent not in (None, call.agent) or grant.chat_id not in (None, call.chat_id):
        return None
    for name, value in grant.same.items():
        if name not in arguments or not same(value, arguments[name]):
            return None
    named = (*grant.same, *grant.vary, *grant.at_most, *grant.total)
    if "*" not in grant.vary and any(name not in named for name in arguments):
        return None
    if grant.places != _places(call, grant.vary):
        return None
    amounts = {name: amount_of(arguments, name) for name in (*grant.at_most, *grant.total)}
    if negative := [name for name, amount in amounts.items() if amount < 0]:
        raise Unevaluable(f"the argument {negative[0]} is negative")
    if any(amounts[name] > most for name, most in grant.at_most.items()):
        return None
    if grant.when and not _compiled(grant.when).holds(variables_of(call, arguments)):
        return None
    spent = {name: add(grant.spent[name], amounts[name]) for name in grant.total}
    return None if any(spent[name] > most for name, most in grant.total.items()) else spent


def _in_words(grant: Grant, life: float, *, is_placed: bool) -> str:
    tool = f"{grant.name} on {grant.server}" if grant.server else grant.name
    count = "any number of calls" if grant.max_uses is None else f"up to {grant.max_uses:,} calls"
    who = f"by the agent {grant.agent}" if grant.agent else "by any agent"
    who += f" of {grant.tenant}" if grant.tenant else ""
    who += f" for {grant.user}" if grant.user else ""
    who += f" in the chat {grant.chat_id}" if grant.chat_id else " in any chat"
    limits = [f"{name} is {truncate(canonical(value), 120)}" for name, value in grant.same.items()]
    limits += [f"{name} is at most {in_words(most)}" for name, most in grant.at_most.items()]
    limits += [f"{name} totals at most {in_words(most)}" for name, most in grant.total.items()]
    limits += [f"{grant.when} holds"] if grant.when else []
    where = f", where {listed(limits)}" if limits else ""
    free = [name for name in grant.vary if name not in (*grant.at_most, *grant.total)]
    anything = ""
    if "*" in free:
        anything = f" {'Otherwise the' if limits else 'The'} arguments may be anything."
    elif free:
        anything = (
            f" {'Beyond that, ' if grant.when else 'The value of '}{listed(free)} may be anything."
        )
    place = " It holds only for this call's folder or server." if is_placed else ""
    return (
        f"For {_in_full(life)}, {count.replace(' 1 calls', ' 1 call')} of {tool} {who} will run "
        f"without asking{where}.{anything}{place}"
    )


def _in_full(life: float) -> str:
    left, parts = math.ceil(life), []
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        count, left = divmod(left, length)
        parts += [f"{count}{unit}"] if count else []
    return " ".join(parts)
