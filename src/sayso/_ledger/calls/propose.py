"""Taking in a proposal: is it a call that we already have, or a new one?"""

from msgspec.structs import replace

from sayso._core.errors import Conflict, PolicyError
from sayso._core.ids import new_id
from sayso._core.lifecycle import identity, propose
from sayso._core.lifecycle.change import Change
from sayso._core.model.call import Call, Shadow
from sayso._core.model.commands import Proposal
from sayso._core.values import digest, truncate
from sayso._ledger.database import Ledger, Writing
from sayso._ledger.policies import Policies
from sayso._ledger.tables.calls import Transaction
from sayso._policy.policy import Policy
from sayso._policy.preview_filter import screened

from .claim import Judgement, admit
from .secrets import Secrets, secret_names


class Intake:
    def __init__(self, ledger: Ledger, proposal: Proposal) -> None:
        self._ledger = ledger
        self._unmasked = proposal.review
        self._secrets = secrets = Secrets(ledger.keys)
        self._key_scope = identity.key_scope(proposal)
        self._proposal = proposal
        sent = proposal.sent
        if declared := proposal.review.definition.secret:
            sent = secrets.mask(sent, declared)
            self._proposal = replace(
                proposal,
                sent=secrets.mask(proposal.sent, secret_names(proposal.review)),
                review=secrets.mask_review(proposal.review),
            )
        self._sent_hash = digest(sent)

    def find(self, transaction: Transaction) -> Call | None:
        return self._match(transaction.calls_with_key(self._key_scope)) if self._key_scope else None

    def admit(self, policies: Policies, *, may_guess: bool = False) -> Call:
        proposal, review = self._proposal, self._unmasked
        usable = not review.invalid
        try:
            judgement = Judgement(policies.current(), proposal, review, self._secrets)
        except PolicyError as error:
            broken = replace(review, rejection=f"the policy file is broken: {error}")
            judgement, usable = Judgement(Policy(), proposal, broken, self._secrets), False
        if review.preview:
            proposal = replace(proposal, review=screened(judgement.policy, proposal.review))
        fingerprint = identity.fingerprint(proposal, self._sent_hash)

        with self._ledger.writing() as writing:
            writing.transaction.may_guess = may_guess
            if repeated := self._repeated(writing, fingerprint):
                return repeated.call
            if known := self._under_key(writing, replacing=usable):
                return known.call
            transaction = writing.transaction
            if proposal.waiter:
                transaction.lock(fingerprint)
                if retried := self._retried(writing, transaction.identical_calls(fingerprint)):
                    return retried.call
            judgement.count_budgets(transaction)
            change = propose.propose(
                proposal.call_id or new_id(),
                proposal,
                judgement.ruling,
                transaction.now(),
                fingerprint=fingerprint,
                # A call that could not be judged must not answer for a retry that can be.
                aliases=(self._sent_hash,) if usable else (),
                sealed=self._secrets.sealed,
            )
            if judgement.policy.shadow and not change.call.is_rejected:
                change.update(shadow=self._shadow(transaction, policies, judgement.policy.shadow))
            admit(transaction, change, judgement, proposal)
            writing.changes.append(change)
        return change.call

    def _shadow(self, transaction: Transaction, policies: Policies, file: str) -> Shadow:
        """A draft is only ever recorded, so nothing that is wrong with it can stop a call."""
        try:
            draft = policies.draft(file)
        except PolicyError as error:
            return Shadow(version=None, effect=None, reason=truncate(str(error), 300))
        return Judgement(draft, self._proposal, self._unmasked, self._secrets).as_shadow(
            transaction
        )

    def _match(self, calls: list[Call]) -> Call | None:
        return next(
            (c for c in calls if identity.is_same(c, self._proposal, self._sent_hash)), None
        )

    def _repeated(self, writing: Writing, fingerprint: str) -> Change | None:
        call_id = self._proposal.call_id
        if call_id is None:
            return None
        writing.transaction.lock(call_id)
        call = writing.transaction.call(call_id)
        same = (fingerprint, self._proposal.chat_id, self._proposal.key)
        if call and (call.fingerprint, call.chat_id, call.key) != same:
            raise Conflict("That Idempotency-Key was used for another call. Make a new one.")
        return writing.begin(call) if call else None

    def _under_key(self, writing: Writing, *, replacing: bool) -> Change | None:
        if self._key_scope is None:
            return None
        writing.transaction.lock(self._key_scope)
        calls = writing.transaction.calls_with_key(self._key_scope)
        if same := self._match(calls):
            return writing.load(same.id)
        if replacing:
            for call in calls:
                propose.replace_under_key(writing.load(call.id))
        return None

    def _retried(self, writing: Writing, identical: list[Call]) -> Change | None:
        proposal = self._proposal
        if proposal.waiter is None or proposal.key is not None:
            return None
        for call in identical:
            if identity.is_retried_by(call, proposal, writing.transaction.now()):
                change = writing.load(call.id)
                if identity.is_retried_by(change.call, proposal, change.now):
                    propose.rejoin(change, proposal.waiter)
                    return change
        return None
