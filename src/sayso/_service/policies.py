"""The policy in force, and the past versions that the ledger keeps."""

from .._core.commands import Review
from .._core.errors import LedgerError, PolicyError
from .._core.model import Call, Ruling
from .._core.values import Arguments
from .._policy.rules import Policy
from .._policy.source import PolicySource
from .._store.base import Store
from .._store.queries import Transaction


class Policies:
    def __init__(self, store: Store, source: PolicySource) -> None:
        self._store = store
        self.source = source
        self._kept: dict[str | None, Policy] = {None: Policy()}

    def current(self) -> Policy:
        """The policy as its file now stands, stored before anything is judged by it."""
        policy = self.source.current()
        if policy.version is not None and policy.version not in self._kept:
            with self._store.read() as reading:
                stored = reading.policy_text(policy.version)
            if stored is None:
                with self._store.write() as writing:
                    writing.keep_policy(policy.version, policy.text)
            self._kept[policy.version] = policy
        return policy

    def judge_edit(self, transaction: Transaction, call: Call, arguments: Arguments) -> Ruling:
        """Rule on edited arguments by the policy that held the call, not by the decider's."""
        version = call.ruling.policy_version
        if version is not None and version not in self._kept:
            from .._policy.parsing import parse_policy

            text = transaction.policy_text(version)
            if text is None:
                raise LedgerError(f"Policy {version}, which held this call, is not in the ledger.")
            self._kept[version] = parse_policy(text, f"policy {version}")
        review = Review(arguments=arguments, definition=call.definition, ask=True)
        return self._kept[version].judge(call, review)


def rule_warnings(
    source: PolicySource, server: str | None, tools: list[str], *, complete: bool
) -> list[str]:
    try:
        return list(source.current().misnamed(server, tools, complete=complete))
    except PolicyError:
        return []
