"""Explain a policy, try a draft on past calls, and learn rules from what people decided.

`file` is a policy file (default: `SAYSO_POLICY`, else the user's own). `url` and `token` name the
ledger as they do for a `Gate`. Reading a server's history needs an admin's token.
"""

import os
from contextlib import closing
from typing import Any

from ._connect import connect, ledger_url
from ._contract.ledger import Ledger
from ._core.durations import Duration, seconds
from ._core.errors import InvalidInput
from ._policy.analysis import explain as explaining
from ._policy.analysis import insights as counting
from ._policy.analysis import replay as replaying
from ._policy.analysis import suggest as suggesting
from ._policy.examples import proposal_of, read_trial
from ._policy.file.source import PolicySource, required_policy
from ._policy.matching.workspace import own_files

__all__ = ["explain", "insights", "replay", "run_examples", "shadow", "suggest"]

File = str | os.PathLike[str]


def explain(
    tool: str,
    args: dict[str, Any] | None = None,
    *,
    file: File | None = None,
    server: str | None = None,
    agent: str = "default",
    tenant: str | None = None,
    user: str | None = None,
    chat: str | None = None,
    ask: bool | None = None,
) -> explaining.Explanation:
    """Which rules would decide such a call, and why. `ask` is what the tool's own `ask` says."""
    trial = read_trial(
        tool=tool,
        args=args or {},
        server=server,
        agent=agent,
        tenant=tenant,
        user=user,
        chat=chat,
        ask=ask,
    )
    proposal = proposal_of(trial, _own_files(file))
    return explaining.explain(PolicySource(file).current(), proposal, proposal.review)


def run_examples(file: File | None = None) -> list[explaining.Check]:
    """Try each `[[example]]` of a policy file."""
    return explaining.run_examples(required_policy(file), _own_files(file))


def replay(
    file: File,
    *,
    since: Duration | None = None,
    limit: int = 20,
    tenant: str | None = None,
    url: str | None = None,
    token: str | None = None,
) -> replaying.Replay:
    """How a draft policy would have changed past calls. Each list names up to `limit` calls."""
    _check_count(limit, "limit")
    draft = required_policy(file)
    with _ledger(url, token, tenant) as ledger:
        return replaying.replay(draft, ledger.audit.history(_within(since)), limit)


def shadow(
    *,
    since: Duration | None = None,
    limit: int = 20,
    tenant: str | None = None,
    url: str | None = None,
    token: str | None = None,
) -> replaying.Replay:
    """How the draft that runs in shadow would have changed past calls."""
    _check_count(limit, "limit")
    with _ledger(url, token, tenant) as ledger:
        return replaying.shadowed(ledger.audit.history(_within(since)), limit)


def suggest(
    *,
    file: File | None = None,
    least: int = suggesting.LEAST_APPROVALS,
    tenant: str | None = None,
    url: str | None = None,
    token: str | None = None,
) -> list[suggesting.Suggestion]:
    """Suggest allow rules that each save at least `least` prompts, and allow no refused call."""
    _check_count(least, "least")
    with _ledger(url, token, tenant) as ledger:
        policy = required_policy(file) if file else ledger.audit.policy()
        history = ledger.audit.history()
        return suggesting.suggest(policy, lambda: history, least)


def insights(
    *, days: int = 30, tenant: str | None = None, url: str | None = None, token: str | None = None
) -> counting.Insights:
    """Prompts per day, the time to decide, and the answers by tool and by rule."""
    if type(days) is not int or not 1 <= days <= counting.MOST_DAYS:
        raise InvalidInput(f"days must be a whole number from 1 to {counting.MOST_DAYS}.")
    with _ledger(url, token, tenant) as ledger:
        history = ledger.audit.history(days * 86400)
        return counting.insights(history, history.now, days)


def _ledger(url: str | None, token: str | None, tenant: str | None) -> closing[Ledger]:
    return closing(connect(url, token=token, judges=False).within(tenant))


def _check_count(value: object, what: str) -> None:
    if type(value) is not int or value < 1:
        raise InvalidInput(f"{what} must be a whole number from 1, not {value!r}.")


def _own_files(file: File | None) -> tuple[str, ...]:
    return own_files(ledger_url(None), None if file is None else os.fspath(file))


def _within(since: Duration | None) -> float | None:
    return None if since is None else seconds(since, "since")
