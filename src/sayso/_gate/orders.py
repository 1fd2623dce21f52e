"""The gate's methods for grants and the stop switch."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Literal

import msgspec

from sayso._contract.ledger import Ledger
from sayso._core.durations import Duration, seconds
from sayso._core.errors import InvalidInput
from sayso._core.model.call import Pause
from sayso._core.rules.grants import Grant, Terms

from .twins import async_twin

if TYPE_CHECKING:
    from sayso._ledger.grants import Standing

Amounts = Mapping[str, float | Decimal]


class StandingOrders:
    _ledger: Ledger

    def grant(
        self,
        request_id: str,
        /,
        *,
        by: str | None = None,
        expires: Duration = "1h",
        uses: int | None = 10,
        scope: Literal["chat", "agent", "any"] = "chat",
        vary: Iterable[str] = (),
        at_most: Amounts | None = None,
        total: Amounts | None = None,
        when: str | None = None,
        pending: bool = False,
    ) -> Grant:
        """Approve a request, and don't ask again about calls like it. A past call's id will do.

        Each argument must stay as it was, unless `vary` ("*" for all), `at_most`, `total` or the
        condition `when` names it. With `pending`, the grant also answers the requests that wait.
        """
        given = {
            "expires": seconds(expires, "A grant's expires"),
            "uses": uses,
            "scope": scope,
            "vary": list(vary)
            if isinstance(vary, Iterable) and not isinstance(vary, str)
            else [vary],
            "atMost": at_most or {},
            "total": total or {},
            "when": when,
        }
        if not isinstance(pending, bool):
            raise InvalidInput(f"pending must be True or False, not {pending!r}.")
        try:
            terms = msgspec.convert(given, Terms)
        except msgspec.ValidationError as error:
            raise InvalidInput(f"The grant's terms are not valid: {error}.") from None
        return self._standing().grant(request_id, terms, by, "all" if pending else ()).grant

    def grants(self, *, ended: bool = False) -> list[Grant]:
        """The live grants, the newest first. With `ended`, the others too."""
        found: list[Grant] = []
        standing = self._standing()
        while page := standing.grants(ended=ended, before=found[-1].id if found else None):
            found += page
        return found

    def revoke(self, grant_id: str, /, *, by: str | None = None) -> Grant:
        """End a grant. What it approved, but has not started, is asked about again."""
        return self._standing().revoke(grant_id, by)

    def pause(
        self,
        *,
        agent: str | None = None,
        tool: str | None = None,
        by: str | None = None,
        reason: str | None = None,
    ) -> Pause:
        """Keep all calls from starting, or those of an agent or a tool. Each is a glob."""
        return self._standing().pause(agent, tool, by, reason)

    def unpause(
        self,
        *,
        agent: str | None = None,
        tool: str | None = None,
        by: str | None = None,
        made_by: str | None = None,
    ) -> Pause:
        """Lift a pause that was made with this same agent and tool.

        Where several people paused, it lifts that of `made_by`, which by default is `by`.
        """
        return self._standing().lift(agent, tool, by, made_by)

    def pauses(self) -> list[Pause]:
        """The pauses in force."""
        return self._standing().pauses()

    def reconsider(self, call_id: str, /, *, by: str | None = None) -> None:
        """Forget the denials that stand against calls like this one, so that it can ask again."""
        self._standing().reconsider(call_id, by)

    agrant = async_twin(grant)
    agrants = async_twin(grants)
    arevoke = async_twin(revoke)
    apause = async_twin(pause)
    aunpause = async_twin(unpause)
    apauses = async_twin(pauses)
    areconsider = async_twin(reconsider)

    def _standing(self) -> "Standing":
        from sayso._ledger.grants import standing_of

        return standing_of(self._ledger)
