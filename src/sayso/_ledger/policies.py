"""The policy in force, and the past versions that the ledger keeps."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from msgspec.structs import replace

from sayso._core.errors import LedgerError
from sayso._core.model.call import Call, Ruling
from sayso._core.model.commands import ToolChecks
from sayso._core.values import Arguments, hash_text
from sayso._policy.file.source import PolicySource
from sayso._policy.policy import Policy
from sayso._store.transaction import Store, Transaction

from .tables import changelog, policies


class Policies:
    def __init__(
        self,
        store: Store,
        write: Callable[[], AbstractContextManager[Transaction]],
        source: PolicySource,
    ) -> None:
        self._write = write
        self._store = store
        self.source = source
        self._drafts: dict[str, PolicySource] = {}
        self._logged: str | None = None
        self._kept: dict[str | None, Policy] = {None: Policy()}

    def current(self) -> Policy:
        """The policy now in the file. A new version is stored before it judges any call."""
        policy = self.source.current()
        if policy.version is not None and policy.version != self._logged:
            self._store_version(policy, policy.version)
        return policy

    def _store_version(self, policy: Policy, version: str) -> None:
        """Store a new version, and log it once however many processes read the file."""
        file = hash_text(str(self.source.path))[:32]
        with self._store.read() as reading:
            previous = policies.version_in(reading, file)
            if any(rule.deciders.requirement for rule in policy.rules):
                _warn_of_shortfalls(reading, policy)
        if previous != version:
            with self._write() as writing:
                writing.lock(f"policy {file}")
                if (previous := policies.version_in(writing, file)) != version:
                    policies.add(writing, file, version, policy.text)
                    facts = {"version": version, "previous": previous, "text": policy.text}
                    changelog.record(writing, "policy_changed", None, **facts)
        self._kept[version], self._logged = policy, version

    def draft(self, file: str) -> Policy:
        """The draft policy that a `shadow` line names. The path is relative to the policy file."""
        if file not in self._drafts:
            self._drafts[file] = PolicySource(self.source.path.parent / Path(file).expanduser())
        return self._drafts[file].current()

    def that_held(self, transaction: Transaction, call: Call) -> Policy:
        """The version of the policy that judged this call."""
        version = call.ruling.policy_version
        if version is not None and version not in self._kept:
            from sayso._policy.file.parsing import parse_policy

            text = policies.text_of(transaction, version)
            if text is None:
                raise LedgerError(f"Policy {version}, which held this call, is not in the ledger.")
            self._kept[version] = parse_policy(text, f"policy {version}")
        return self._kept[version]

    def judge_edit(self, transaction: Transaction, call: Call, arguments: Arguments) -> Ruling:
        """Judge edited arguments by the policy that held the call, not by this process's file."""
        review = ToolChecks(arguments=arguments, definition=call.definition, ask=True)
        ruling = self.that_held(transaction, call).judge(call, review)
        # Budgets are counted at the claim, which asks again about any that the edit exceeds.
        return replace(ruling, exceeded=call.ruling.exceeded)


def _warn_of_shortfalls(transaction: Transaction, policy: Policy) -> None:
    import logging

    from .tables.eligibility import shortfalls

    for problem in shortfalls(transaction, policy):
        logging.getLogger("sayso").warning("%s", problem)
