"""Talking to a Sayso server: retries, errors, and the stream of events."""

import copy
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2
import msgspec

from sayso._contract.bodies import API
from sayso._contract.ledger import check_by
from sayso._core import errors
from sayso._core.errors import Conflict, Error, Forbidden, InvalidInput, LedgerError, RunConflict
from sayso._core.values import check_name, check_tenant
from sayso._system.network import may_use_proxy

_ERRORS: dict[str, type[Error]] = {
    kind.code: kind
    for kind in (
        InvalidInput,
        Forbidden,
        errors.NotFound,
        errors.PolicyError,
        errors.TooManyPending,
        LedgerError,
    )
}
T = TypeVar("T")

_PAGE = 500
_STREAM_TIMEOUT = 45.0  # seconds before a stream counts as dead; it has a heartbeat every 15


class Transport:
    def __init__(self, url: str, token: str | None) -> None:
        token = (token or "").strip()
        if not token or not token.isascii() or not token.isprintable():
            raise InvalidInput(
                "A Sayso server needs a token: pass token= or set SAYSO_TOKEN. Its operator makes "
                "one with: sayso token create NAME --role agent"
            )
        try:
            self._base = httpx2.URL(url.rstrip("/").removesuffix(API) + API)
        except httpx2.InvalidURL as error:
            raise InvalidInput(f"The server's URL is not valid: {error}") from None
        self._name = str(self._base.copy_with(userinfo=b"")).removesuffix(API)
        self._headers = {"Authorization": f"Bearer {token}"}
        self._tenant: str | None = None
        self._session: dict[str, Any] = {}  # whose token it is, fetched on first use
        self._clients: dict[int, httpx2.Client] = {}  # by process id, as forks can't share

    def within(self, tenant: str) -> "Transport":
        """A transport that names a tenant in each request, over the same connections."""
        if self._tenant not in (None, check_tenant(tenant)):
            raise Forbidden(f"This may act only for the tenant {self._tenant}.")
        view = copy.copy(self)
        view._tenant = tenant  # noqa: SLF001
        return view

    def send(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        retry_for: float = 3,
        repeatable: bool = True,
        headers: dict[str, str] | None = None,
        **params: Any,
    ) -> bytes:
        """Send a request, and retry for `retry_for` seconds if the server is unavailable.

        If it is not `repeatable`, retry only when the connection could not be opened.
        """
        give_up, pause = time.monotonic() + retry_for, 0.05
        content = None if body is None else json.dumps(body).encode()
        query = self._query(params)
        while True:
            try:
                response = self._client().request(
                    method, path, content=content, params=query, headers=headers
                )
                if response.is_success:
                    return response.content
                problem = self._error(response)
                is_temporary = isinstance(problem, LedgerError) and response.is_server_error
                may_retry = repeatable and is_temporary
            except httpx2.HTTPError as error:
                problem = self._unreachable(error)
                may_retry = repeatable or isinstance(error, httpx2.ConnectError)
            if not may_retry or time.monotonic() + pause > give_up:
                raise problem
            time.sleep(pause)
            pause = min(pause * 2, 1)

    def _query(self, params: dict[str, Any]) -> dict[str, Any]:
        given = params | {"tenant": self._tenant}
        return {name: value for name, value in given.items() if value is not None}

    def get(self, kind: type[T], path: str, /, **options: Any) -> T:
        return read_reply(self.send("GET", path, **options), kind)

    def post(self, kind: type[T], path: str, body: Any, retry_for: float) -> T:
        return read_reply(self.send("POST", path, body, retry_for=retry_for), kind)

    def send_once(self, kind: type[T], method: str, path: str, body: object = None) -> T:
        """Send a person's command. It is not sent again if it may have arrived."""
        reply = self.send(method, path, msgspec.to_builtins(body), repeatable=False)
        return read_reply(reply, kind)

    def pages(
        self, kind: type[T], path: str, cursor: str, limit: int | None, /, **query: Any
    ) -> list[T]:
        """Read a list a page at a time. `cursor` is the parameter that names the last item."""
        found: list[T] = []
        while (size := _PAGE if limit is None else min(_PAGE, limit - len(found))) > 0:
            page: list[Any] = self.get(list[kind], path, limit=size, **query)  # type: ignore[valid-type]
            found += page
            if len(page) < size:
                break
            query[cursor] = getattr(page[-1], "number", page[-1].id)
        return found

    def check_name(self, by: str | None) -> None:
        """Raise unless `by` is the token's name, which is the only name that the server records."""
        if by is not None:
            check_by(by, self._holder()["name"])

    def tenant(self) -> str | None:
        return self._tenant or self._holder().get("tenant")

    def _holder(self) -> dict[str, Any]:
        if not self._session:
            self._session.update(json.loads(self.send("GET", "/session", limit=1)))
        return self._session

    @contextmanager
    def lines(self, path: str, **params: Any) -> Iterator[Iterator[bytes]]:
        try:
            with self._client().stream(
                "GET",
                path,
                params=self._query(params),
                timeout=httpx2.Timeout(10, read=_STREAM_TIMEOUT),
            ) as response:
                if not response.is_success:
                    response.read()
                    raise self._error(response)
                yield self._split(response)
        except httpx2.HTTPError as error:
            raise self._unreachable(error) from error

    def _split(self, response: httpx2.Response) -> Iterator[bytes]:
        """A response's lines. httpx's `iter_lines` would also split at a U+2028 inside a string."""
        rest = b""
        try:
            for chunk in response.iter_bytes():
                *lines, rest = (rest + chunk).split(b"\n")
                yield from lines
        except httpx2.HTTPError as error:
            raise self._unreachable(error) from error

    def close(self) -> None:
        if client := self._clients.pop(os.getpid(), None):
            client.close()

    def _client(self) -> httpx2.Client:
        if os.getpid() not in self._clients:
            client = httpx2.Client(
                base_url=self._base,
                headers=self._headers | {"Content-Type": "application/json"},
                timeout=httpx2.Timeout(20, connect=5),
                verify=self._base.scheme == "https",  # loading certificates is slow
                trust_env=may_use_proxy(self._base.host),
            )
            self._clients.setdefault(os.getpid(), client)
        return self._clients[os.getpid()]

    def _unreachable(self, error: httpx2.HTTPError) -> Error:
        return LedgerError(f"The server {self._name} can't be reached: {errors.describe(error)}")

    def _error(self, response: httpx2.Response) -> Error:
        try:
            error = response.json()["error"]
            code, message = error["code"], error["message"]
        except (LookupError, TypeError, ValueError):
            status = response.status_code
            return LedgerError(
                f"{self._name} answered {status}, and not as Sayso does. Check the URL."
            )
        if code == Conflict.code and "callId" in error:
            return RunConflict(message, call_id=error["callId"])
        by_status = {401: Forbidden, 403: Forbidden, 404: errors.NotFound, 413: InvalidInput}
        return error_of(
            code, message, error.get("by"), by_status.get(response.status_code, LedgerError)
        )


class RemotePart:
    """One feature of a ledger that is behind a server."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport


def error_of(code: str, message: str, by: str | None, default: type[Error] = LedgerError) -> Error:
    """The exception for an error that the server reported."""
    return (
        Conflict(message, by=by) if code == Conflict.code else _ERRORS.get(code, default)(message)
    )


def read_reply(reply: bytes, kind: type[T]) -> T:
    try:
        # Python's parser accepts the half surrogate pairs that a result may hold. msgspec's does
        # not.
        return msgspec.convert(json.loads(reply), kind)
    except (ValueError, msgspec.ValidationError) as error:
        raise LedgerError(f"The server's reply is not Sayso's ({error}). Check the URL.") from None


def id_in_path(identifier: str) -> str:
    """An id as one segment of a path. An id of only dots is refused, as it would be a step up."""
    if not check_name(identifier, "An id").strip("."):
        raise InvalidInput(f"{identifier!r} is not an id.")
    return quote(identifier, safe="")
