"""The policy in force, and the past versions that the ledger keeps."""

from pathlib import Path

from msgspec.structs import replace

from sayso._core.errors import LedgerError, PolicyError
from sayso._core.model.call import Call, Ruling
from sayso._core.model.commands import ToolChecks
from sayso._core.values import Arguments, hash_text
from sayso._policy.file.source import PolicySource
from sayso._policy.policy import Policy
from sayso._store.base import Store

from .tables import changelog
from .tables.calls import Transaction


class Policies:
    def __init__(self, store: Store, source: PolicySource) -> None:
        self._store = store
        self.source = source
        self._drafts: dict[str, PolicySource] = {}
        self._logged: str | None = None
        self._kept: dict[str | None, Policy] = {None: Policy()}

    def current(self) -> Policy:
        """The policy as its file now stands, stored before anything is judged by it."""
        policy = self.source.current()
        if policy.version is not None and policy.version != self._logged:
            self._take_up(policy, policy.version)
        return policy

    def _take_up(self, policy: Policy, version: str) -> None:
        file = hash_text(str(self.source.path))[:32]
        with self._store.read() as reading:
            previous = _version_from(reading, file)
            if any(rule.deciders.requirement for rule in policy.rules):
                _warn_of_shortfalls(reading, policy)
        if previous != version:
            with self._store.write() as writing:
                writing.lock(f"policy {file}")
                if (previous := _version_from(writing, file)) != version:
                    writing.keep_policy(version, policy.text)
                    writing.change(
                        "INSERT INTO policy_files (id, version) VALUES (?, ?)"
                        " ON CONFLICT (id) DO UPDATE SET version = excluded.version",
                        (file, version),
                    )
                    changelog.record(
                        writing,
                        "policy_changed",
                        None,
                        version=version,
                        previous=previous,
                        text=policy.text,
                    )
        self._kept[version], self._logged = policy, version

    def draft(self, file: str) -> Policy:
        """The policy that a `shadow` line names, beside the file that holds that line."""
        if file not in self._drafts:
            self._drafts[file] = PolicySource(self.source.path.parent / Path(file).expanduser())
        return self._drafts[file].current()

    def that_held(self, transaction: Transaction, call: Call) -> Policy:
        version = call.ruling.policy_version
        if version is not None and version not in self._kept:
            from sayso._policy.file.parsing import parse_policy

            text = transaction.policy_text(version)
            if text is None:
                raise LedgerError(f"Policy {version}, which held this call, is not in the ledger.")
            self._kept[version] = parse_policy(text, f"policy {version}")
        return self._kept[version]

    def judge_edit(self, transaction: Transaction, call: Call, arguments: Arguments) -> Ruling:
        """Rule on edited arguments by the policy that held the call, not by the decider's."""
        review = ToolChecks(arguments=arguments, definition=call.definition, ask=True)
        ruling = self.that_held(transaction, call).judge(call, review)
        # Budgets are counted at the claim, which asks again about any that the edit exceeds.
        return replace(ruling, exceeded=call.ruling.exceeded)


def _warn_of_shortfalls(transaction: Transaction, policy: Policy) -> None:
    import logging

    from .tables.eligibility import shortfalls

    for problem in shortfalls(transaction, policy):
        logging.getLogger("sayso").warning("%s", problem)


def _version_from(transaction: Transaction, file: str) -> str | None:
    rows = transaction.select("SELECT version FROM policy_files WHERE id = ?", (file,))
    return rows[0][0] if rows else None


def rule_warnings(
    source: PolicySource, server: str | None, tools: list[str], *, complete: bool
) -> list[str]:
    try:
        return list(source.current().misnamed(server, tools, complete=complete))
    except PolicyError:
        return []
