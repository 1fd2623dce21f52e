"""OpenID Connect: the code flow with PKCE, through Authlib."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeGuard
from urllib.parse import urlsplit

from sayso._core.errors import Error, Forbidden, InvalidInput, describe
from sayso._core.values import MAX_LABEL, check_name, check_tenant
from sayso._ledger.people.service import is_email
from sayso._ledger.people.sso import Identity
from sayso._system.network import LOOPBACK_HOSTS

_NAMING_CLAIMS = ("sub", "email", "preferred_username", "upn", "oid")


class ProviderError(Error):
    code = "provider_error"


@dataclass(frozen=True, kw_only=True)
class OIDC:
    """An OpenID Connect provider to sign people in with.

    People whom an admin has added may sign in, as may members of `approver_groups` ("*" for
    everyone whom the provider knows) and of `admin_groups`. A claim's name may be a path, like
    `a.b`. With `tenant_claim`, that claim names the person's tenant.
    """

    issuer: str
    client_id: str
    client_secret: str | None = field(default=None, repr=False)
    approver_groups: Sequence[str] = ()
    admin_groups: Sequence[str] = ()
    name_claim: str = "email"
    groups_claim: str = "groups"
    tenant_claim: str | None = None
    scopes: str = "openid email profile"

    def __post_init__(self) -> None:
        parts = urlsplit(check_name(self.issuer, "The issuer"))
        is_local = parts.hostname in LOOPBACK_HOSTS
        if not parts.hostname or not (
            parts.scheme == "https" or (parts.scheme == "http" and is_local)
        ):
            raise InvalidInput(
                f"The issuer must be like https://login.example.com, not {self.issuer!r}."
            )
        check_name(self.client_id, "The client id")
        if isinstance(self.approver_groups, str) or isinstance(self.admin_groups, str):
            raise InvalidInput('Give groups as a list, like admin_groups=["admins"].')
        if "openid" not in self.scopes.split():
            raise InvalidInput('The scopes must include "openid".')


class SignInState(NamedTuple):
    """What the browser keeps between leaving for the provider and coming back."""

    state: str
    nonce: str
    verifier: str


class Provider:
    def __init__(self, settings: OIDC) -> None:
        self.settings = settings

    @cached_property
    def _client(self) -> Any:
        from authlib.integrations.starlette_client import OAuth

        settings = self.settings
        return OAuth().register(
            "provider",
            client_id=settings.client_id,
            client_secret=settings.client_secret,
            server_metadata_url=f"{settings.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "scope": settings.scopes,
                "code_challenge_method": "S256",
                "timeout": 10,
                "trust_env": settings.issuer.startswith("https:"),
            },
        )

    async def begin(self, redirect_uri: str) -> tuple[str, SignInState]:
        await self._discover()
        made = await self._client.create_authorization_url(redirect_uri)
        return made["url"], SignInState(made["state"], made["nonce"], made["code_verifier"])

    async def finish(self, redirect_uri: str, code: str, sign_in: SignInState) -> Identity:
        import httpx2
        from authlib.common.errors import AuthlibBaseError
        from joserfc.errors import JoseError

        settings, metadata = self.settings, await self._discover()
        try:
            token = await self._client.fetch_access_token(
                redirect_uri, code=code, code_verifier=sign_in.verifier
            )
            if not (claims := await self._client.parse_id_token(token, nonce=sign_in.nonce)):
                raise Forbidden("The provider sent no ID token.")
            wanted = filter(
                None, (settings.name_claim, settings.groups_claim, settings.tenant_claim)
            )
            if "userinfo_endpoint" in metadata and any(_claim(claims, n) is None for n in wanted):
                # Given the ID token's claims, Authlib checks that the subject is the same.
                more = await self._client.userinfo(token=token | {"userinfo": claims})
                if "email" in claims and claims["email"] != more.get("email"):
                    more.pop("email_verified", None)  # it refers to another address
                claims = {**more, **claims}
        except httpx2.HTTPError as error:
            raise self._failure(error) from None
        except (AuthlibBaseError, JoseError, ValueError) as error:
            raise Forbidden(f"The provider's answer was refused: {error}") from None
        return self._identity(claims)

    async def _discover(self) -> dict[str, Any]:
        import httpx2

        try:
            metadata: dict[str, Any] = await self._client.load_server_metadata()
        except (httpx2.HTTPError, TypeError, ValueError) as error:
            raise self._failure(error) from None
        if str(metadata.get("issuer")).rstrip("/") != self.settings.issuer.rstrip("/"):
            raise ProviderError(
                f"The provider at {self.settings.issuer} calls itself "
                f"{metadata.get('issuer')!r}. Give that as the issuer."
            )
        for name in ("authorization_endpoint", "token_endpoint", "jwks_uri"):
            if not (isinstance(metadata.get(name), str) and metadata[name]):
                raise ProviderError(f"The provider at {self.settings.issuer} names no {name}.")
        return metadata

    def _failure(self, error: Exception) -> ProviderError:
        return ProviderError(f"The provider {self.settings.issuer} failed: {describe(error)}")

    def _identity(self, claims: Mapping[str, Any]) -> Identity:
        name_claim, email = self.settings.name_claim, _verified_address(claims)
        name = email if name_claim == "email" else _claim(claims, name_claim)
        if not _is_name(name):
            lacking = "verified mail address" if name_claim == "email" else f"{name_claim} claim"
            raise Forbidden(
                f"The provider gave no {lacking} to name you by. Verify your address there, or "
                "have the operator set --oidc-name-claim to a claim that people can't set "
                "themselves."
            )
        tenant_claim = self.settings.tenant_claim
        tenant = _claim(claims, tenant_claim) if tenant_claim else None
        return Identity(
            tenant=None
            if tenant is None
            else check_tenant(str(tenant) if type(tenant) is int else tenant),
            subject=f"{claims['iss']} {check_name(claims['sub'], 'The subject')}",
            name=str(name),
            email=email,
            groups=_groups(claims, self.settings.groups_claim),
            other_names=tuple(filter(_is_name, (name, *map(claims.get, _NAMING_CLAIMS)))),
        )


def _verified_address(claims: Mapping[str, Any]) -> str | None:
    """The person's mail address, only if it is verified, since it decides who they are here."""
    address = None
    # Entra ID never sends `email_verified`. It has the optional `xms_edov` instead.
    if claims.get("email_verified", claims.get("xms_edov")) in (True, "true", "1"):
        address = claims.get("email")
    elif "email_verified" not in claims and "tid" in claims and not _is_guest(claims):
        # A member's sign-in name in Entra ID is on a domain that the tenant has verified.
        address = claims.get("upn") or claims.get("preferred_username")
    return address.lower() if type(address) is str and is_email(address) else None


def _is_guest(claims: Mapping[str, Any]) -> bool:
    """Whether this is an Entra ID guest, whose `idp` claim names a provider outside the tenant."""
    return claims["tid"] not in claims.get("idp", claims["tid"])


def _groups(claims: Mapping[str, Any], claim: str) -> tuple[str, ...] | None:
    """The person's groups, or None if the provider left them out, as Entra ID does above 200."""
    groups = _claim(claims, claim)
    if groups is None and (claims.get("hasgroups") or claim in (claims.get("_claim_names") or ())):
        return None
    return tuple(filter(_is_name, groups if isinstance(groups, list) else [groups]))


def _claim(claims: Mapping[str, Any], name: str) -> Any:
    if name in claims:  # some names are URLs, whose dots are not a path
        return claims[name]
    first, _, rest = name.partition(".")
    return _claim(claims[first], rest) if isinstance(claims.get(first), dict) else None


def _is_name(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and value.isprintable() and 0 < len(value.strip()) <= MAX_LABEL
