"""The records that a ledger returns besides calls and requests, whether it is local or remote."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, UnsetType

from sayso._core.model.call import Request
from sayso._core.model.decision import ADMIN_GROUP
from sayso._core.record import Record
from sayso._core.rules.grants import Grant, Terms, Use
from sayso._core.rules.quorum import Voter

PersonRole = Literal["approver", "admin"]
Role = Literal["agent", "approver", "admin"]
# A link or an invitation is used once, to open a browser's session. An embed token serves only
# `<sayso-inbox>`, in the pages of one origin.
Kind = Literal["token", "link", "invitation", "session", "embed"]

Groups = Annotated[tuple[str, ...], Meta(max_length=200)]

SESSION_LIFE = 14 * 86400


class Passkey(Record, frozen=True, kw_only=True):
    id: str
    label: str
    public_key: str  # COSE, in base64url
    rp_id: str
    sign_count: int
    created_at: datetime


class Revocation(Record, frozen=True, kw_only=True):
    """A token or session that was revoked. What was done with it no longer counts."""

    id: str
    created_at: datetime
    revoked_at: datetime


class Person(Record, frozen=True, kw_only=True):
    name: str
    tenant: str | None = None
    role: PersonRole = "approver"
    groups: tuple[str, ...] = ()  # given by an admin
    provider_groups: tuple[str, ...] = ()  # as of the last sign-in through the provider
    application_groups: tuple[str, ...] = ()  # as of their last embed token
    email: str | None = None
    slack_id: str | None = None
    subject: str | None = None  # the provider's issuer and its id for them, with a space between
    other_names: tuple[str, ...] = ()  # past addresses and provider names; they grant nothing
    is_from_provider: bool = False  # no admin added them, so the provider decides if they stay
    passkeys: tuple[Passkey, ...] = ()
    removed: bool = False
    revoked_at: datetime | None = None  # approvals from before then no longer count
    revocations: tuple[Revocation, ...] = ()

    def disowns(self, authentication: str, credential: str | None, at: datetime) -> bool:
        """Whether the credential with which they acted at this time has since been revoked."""
        if self.revoked_at and at <= self.revoked_at:
            return True
        if credential:
            return any(each.id in credential.split("/") for each in self.revocations)
        # Format 1 did not record the credential, so assume any that was live at the time.
        return authentication in ("token", "session", "oidc") and any(
            each.created_at <= at <= each.revoked_at for each in self.revocations
        )

    @property
    def all_groups(self) -> tuple[str, ...]:
        return tuple(sorted({*self.groups, *self.provider_groups, *self.application_groups}))

    @property
    def aliases(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.email, self.slack_id, *self.other_names)))

    def as_voter(self, waited: float = 0, *, has_passkey: bool = False) -> Voter:
        groups = (*self.all_groups, ADMIN_GROUP) if self.role == "admin" else self.all_groups
        return Voter(self.name, groups, self.aliases, waited, has_passkey)


class Shown(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A person as a form showed them."""

    role: PersonRole
    groups: Groups
    email: str | None
    slack_id: str | None


class Profile(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Changes to a person. A field that is left out stays as it is.

    `groups` replaces all their groups, unlike `join` and `leave`. `was` makes the change
    conditional, with a 409 if it does not hold: the person must still be as it says or, with null,
    must not exist.
    """

    role: PersonRole | UnsetType = UNSET
    groups: Groups | UnsetType = UNSET
    join: Groups = ()
    leave: Groups = ()
    email: str | UnsetType | None = UNSET
    slack_id: str | UnsetType | None = UNSET
    was: Shown | UnsetType | None = UNSET


class Token(Record, frozen=True, kw_only=True):
    id: str
    name: str
    tenant: str | None = None
    role: Role
    kind: Kind
    created_at: datetime
    expires_at: datetime | None = None
    parent: str | None = None  # the token that opened this session; revoking it ends both
    via: Literal["oidc"] | None = None
    origin: str | None = None  # of the pages that may use an embed token

    @property
    def authentication(self) -> str:
        return self.via or self.kind

    @property
    def lineage(self) -> str:
        """The id to record with an action, as `parent/id`, so that revoking either voids it."""
        return f"{self.parent}/{self.id}" if self.parent else self.id


class NewToken(Token, frozen=True, kw_only=True):
    token: str


class Offer(Record, frozen=True, kw_only=True):
    """A grant that is not made yet, and the other pending requests that it would cover."""

    terms: Terms
    reach: str
    approves: str | None  # the pending request that making it also approves
    matching: Annotated[list[Request], Meta(description="Before any limit of uses or total.")]


class Granted(Record, frozen=True, kw_only=True):
    grant: Grant
    approved: list[str]  # the ids of requests


class GrantUses(Record, frozen=True, kw_only=True):
    grant: Grant
    uses: list[Use]  # the latest, newest first


class Chat(Record, frozen=True, kw_only=True):
    id: str
    tenant: str | None = None
    title: str
    status: str
    pending_approval_count: int
    created_at: datetime
    updated_at: datetime


class LoggedChange(Record, frozen=True, kw_only=True):
    number: int = 0  # its row in this ledger, for paging; it is not signed
    id: str
    at: datetime
    kind: str
    tenant: str | None = None
    by: str | None
    data: dict[str, Any]


class Extent(Record, frozen=True, kw_only=True):
    """The first line of a history that a server streams. The last is `null`."""

    calls: int
    now: datetime
