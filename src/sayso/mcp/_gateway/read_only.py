"""Trusting a server's read-only tools, once a person has accepted the list of them.

The first call of such a tool asks, and shows the list as its preview. Approving that call accepts
the list, so the acceptance is in the ledger. A file only remembers which calls showed the list, so
that Sayso can find them after a restart.
"""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from sayso._contract.ledger import Ledger
from sayso._core.errors import InvalidInput, NotFound
from sayso._core.model.call import Call, RequestState
from sayso._core.model.commands import ToolChecks
from sayso._core.model.previews import TextPreview, as_details
from sayso._core.values import digest, storable
from sayso._gate.flow import Flow, query
from sayso._gate.running.waiting import warn
from sayso._gate.shared import SharedState
from sayso._gate.tools.tool import Bound, Subject, Tool
from sayso._system.settings import data_folder

_MOST_KEPT = 20


class ReadOnlyList:
    """The tools that one server calls read-only, and whether a person has accepted that."""

    def __init__(self, server: str | None, entries: Mapping[str, Any], place: str = "") -> None:
        """`entries` are the definitions, as JSON data, of the tools that claim to be read-only."""
        self.hash = digest([place, server, entries])
        self.is_accepted = False
        names = "\n".join(f"- {storable(name)}" for name in sorted(entries))
        text = (
            f"The MCP server says that these tools only read:\n\n{names}\n\n"
            "Approving this call accepts that, so they will run without asking unless a rule "
            "says otherwise. If the server changes any of them, you are asked again."
        )
        self.details = as_details(TextPreview(text=text, hash=self.hash))
        self._file = data_folder() / "mcp" / self.hash
        self._calls: list[str] = []

    def is_shown_by(self, call: Call) -> bool:
        details = call.request.details if call.request else None
        return details is not None and details.get("hash") == self.hash

    def note(self, call: Call) -> None:
        """Remember this call, if its request showed the list."""
        if not self.is_shown_by(call) or call.id in self._calls:
            return
        self._calls.append(call.id)
        try:
            self._file.parent.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._file.parent.mkdir(0o700, exist_ok=True)
            with self._file.open("a") as file:
                file.write(f"{call.id}\n")
        except OSError as error:
            warn(f"A restart will ask about read-only tools again: {self._file}: {error.strerror}.")

    def look_for_acceptance(self, ledger: Ledger) -> None:
        stored: list[str] = []
        with contextlib.suppress(OSError):
            stored = self._file.read_text("ascii", "replace").split()
        for call_id in dict.fromkeys([*self._calls[-_MOST_KEPT:], *stored[-_MOST_KEPT:]]):
            with contextlib.suppress(NotFound, InvalidInput):  # it is in another ledger
                if self._is_accepted_in(ledger.calls.get(call_id)):
                    self.is_accepted = True
                    return

    def _is_accepted_in(self, call: Call) -> bool:
        request = call.request
        if request is None or request.state is not RequestState.APPROVED:
            return False
        # A grant answers without anyone seeing the list.
        return self.is_shown_by(call) and any(not each.grant for each in request.decisions)


@dataclass(frozen=True, kw_only=True)
class HintedTool(Tool):
    """A tool that its server may call read-only."""

    read_only: ReadOnlyList | None = None  # the list that it is on

    def review(
        self, subject: Subject, bound: Bound, runtime: SharedState | None, *, early: bool
    ) -> Flow[ToolChecks]:
        review = yield from super().review(subject, bound, runtime, early=early)
        listed = self.read_only
        if listed is None or runtime is None or review.ask is not None or review.rejection:
            return review
        if isinstance(subject, Call) and listed.is_shown_by(subject):
            yield from query(listed.note, subject)
            return replace(review, preview=listed.details)
        if not listed.is_accepted:
            yield from query(listed.look_for_acceptance, runtime.ledger)
        believed = replace(review, ask=False)
        if listed.is_accepted:
            return believed
        if review.preview or not (yield from _depends_on_hint(subject, review, runtime.ledger)):
            return review
        return replace(review, preview=listed.details)


def _depends_on_hint(subject: Subject, review: ToolChecks, ledger: Ledger) -> Flow[bool]:
    """Whether accepting the list would change this call's ruling.

    If the policy decides either way, the card must not promise that a yes changes anything.
    """
    if isinstance(subject, Call):  # it may have shown an older list
        details = subject.request.details if subject.request else None
        return details is not None and details.get("type") == "text"
    if (yield from query(ledger.calls.allows, replace(subject, review=review))):
        return False
    return (
        yield from query(ledger.calls.allows, replace(subject, review=replace(review, ask=False)))
    )
