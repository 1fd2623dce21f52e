"""A person's commands: deciding a request, and settling an unknown outcome."""

from msgspec.structs import replace

from .._core import deciding, ending, schemas
from .._core.change import Change
from .._core.commands import Vote
from .._core.errors import InvalidInput
from .._core.model import Call, Request, Settlement
from .._core.values import Arguments, clip, label, normalize_arguments, remark, same
from .._settings import os_user
from .._store.queries import Transaction
from .ledger import Ledger, resolve
from .policies import Policies
from .secrets import Secrets


class Deciding:
    def __init__(self, ledger: Ledger, policies: Policies) -> None:
        self.ledger = ledger
        self.policies = policies

    def decide(self, request_id: str, vote: Vote) -> Request:
        verdict, reason = deciding.verdict_of(vote), remark(vote.reason, "reason")
        by, authentication = identify(vote.by, vote.authentication)
        edit = {} if vote.arguments is None else normalize_arguments(vote.arguments, "the edit")
        with self.ledger.writing() as writing:
            transaction = writing.transaction
            request_id = resolve(transaction, "requests", request_id)
            change = writing.load_for_request(request_id)
            request = change.call.request
            if request is None or request.id != request_id:
                request = transaction.request(request_id)
            assert request
            deciding.check_open(request, by)
            approves = verdict == "approve"
            deciding.decide(
                change,
                request,
                verdict,
                by=by,
                authentication=authentication,
                reason=reason,
                edit=self._edit(transaction, change, request, edit) if edit else None,
                payload=schemas.answer_payload(request, vote.payload) if approves else None,
            )
        assert change.call.request
        return change.call.request

    def _edit(
        self, transaction: Transaction, change: Change, request: Request, given: Arguments
    ) -> deciding.Edit | None:
        call = change.call
        secrets, names = Secrets(self.ledger.keys, call), call.definition.secret
        real = secrets.reveal(call.arguments, names)
        # A form may send every field back, masks included. Only what differs is an edit.
        values = {
            name: value
            for name, value in given.items()
            if name not in real or not same(value, call.arguments[name])
        }
        if not values:
            return None
        edited = normalize_arguments(real | values, "the edited arguments")
        schemas.check_edit(request, real, edited, values)
        ruling = self.policies.judge_edit(transaction, call, edited)
        masked = secrets.mask(values, names)
        change.update(sealed=secrets.sealed)
        return deciding.Edit(masked, replace(ruling, reason=secrets.scrub(ruling.reason)))

    def settle(
        self,
        call_id: str,
        ran: bool,
        by: str | None,
        reason: str | None,
        authentication: str | None = None,
    ) -> Call:
        if type(ran) is not bool:
            raise InvalidInput(f"ran must be True or False, not {clip(repr(ran), 60)}.")
        by, authentication = identify(by, authentication)
        with self.ledger.writing() as writing:
            change = writing.load(call_id)
            settlement = Settlement(
                by=by,
                ran=ran,
                settled_at=change.now,
                authentication=authentication,
                reason=remark(reason, "reason"),
            )
            ending.settle(change, settlement)
        return change.call


def identify(by: str | None, authentication: str | None) -> tuple[str, str]:
    """Who acts, and how that is known."""
    return (
        (os_user(), "os-account") if by is None else (label(by, "by"), authentication or "asserted")
    )
