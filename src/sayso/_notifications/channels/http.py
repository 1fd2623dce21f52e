"""Sending one HTTP POST, and turning each kind of failure into an `Undelivered`."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Literal

import httpx2

from sayso._core.errors import InvalidInput
from sayso._notifications import addresses
from sayso._notifications.base import TIMEOUT, Undelivered

_LONGEST_WAIT = 3600.0
_HINTS = {
    401: "Check the channel's token or secret.",
    403: "Check the channel's token or secret.",
    404: "Check the channel's URL.",
    405: "Check the channel's URL.",
}


class Poster:
    """Posts notices. `fault` says what a failure delays: the whole channel, or one recipient."""

    def __init__(
        self,
        fault: Literal["channel", "recipient"] = "channel",
        hint: str = "",
        *,
        public_only: bool = False,
    ) -> None:
        self._public_only = public_only
        self._hints = _HINTS | {401: hint, 403: hint} if hint else _HINTS
        self._fault = fault
        self._client: httpx2.Client | None = None

    def post(
        self, url: str, body: bytes, headers: dict[str, str], accept: tuple[int, ...] = ()
    ) -> int:
        self._client = self._client or httpx2.Client(
            timeout=TIMEOUT, headers={"User-Agent": "Sayso"}, follow_redirects=False
        )
        try:
            target, extensions = httpx2.URL(url), {}
            if self._public_only:
                headers = headers | {"Host": target.netloc.decode()}
                extensions["sni_hostname"] = host = target.raw_host.decode()
                target = target.copy_with(host=addresses.resolve(host))
            with self._client.stream(
                "POST", target, content=body, headers=headers, extensions=extensions
            ) as reply:
                # Read only a short reply. That keeps the connection open, and a long one may not
                # end.
                length = reply.headers.get("content-length", "")
                is_short = reply.status_code == 204 or 0 < len(length) <= 4
                said = b"".join(reply.iter_raw()) if is_short else b""
        except InvalidInput as error:
            raise Undelivered(str(error), fault=self._fault) from None
        except httpx2.TimeoutException:
            raise Undelivered(f"No answer within {TIMEOUT:g} s.", fault=self._fault) from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            cause = error if isinstance(error, httpx2.NetworkError) else type(error).__name__
            raise Undelivered(f"It can't be reached: {cause}.", fault=self._fault) from None
        status = reply.status_code
        if reply.is_success or status in accept:
            return status
        redirected = "Give the URL that it redirects to."
        hint = redirected if reply.is_redirect else self._hints.get(status)
        # Pass on only a one-word code, because free text could repeat a token or the URL.
        code = re.search(rb'"reason" *: *"([A-Za-z]{1,40})"', said)
        answer = httpx2.codes.get_reason_phrase(status) + (f" ({code[1].decode()})" if code else "")
        problem = f"It answered {status} {answer}. {hint or ''}".rstrip()
        if status in (400, 413, 422):
            raise Undelivered(problem, fault="notice")
        wait = retry_after(reply.headers.get("retry-after"))
        raise Undelivered(problem, fault=self._fault, retry_after=wait)

    def close(self) -> None:
        if self._client:
            self._client.close()
            self._client = None


def retry_after(header: str | None) -> float | None:
    """The seconds to wait, from a Retry-After header that holds either seconds or a date."""
    text = (header or "").strip()
    try:
        if text.isdecimal():
            wait = float(text)
        else:
            wait = (parsedate_to_datetime(text) - datetime.now(UTC)).total_seconds()
    except (OverflowError, TypeError, ValueError):
        return None
    return min(max(wait, 1.0), _LONGEST_WAIT)
