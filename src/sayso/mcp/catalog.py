"""The server's tools, as the gateway itself fetched them. What the client saw is no evidence."""

import asyncio
from collections.abc import Callable
from typing import Any

from .._core.errors import InvalidInput
from .._core.model import Definition
from .._core.schemas import is_usable
from .._core.values import clip, digest, normalize
from .._gate.tool import JSONBinder, Tool
from . import wire
from .upstream import Upstream

_MOST_PAGES = 1000

Body = Callable[[dict[str, Any], Any], Any]


class Catalog:
    def __init__(
        self,
        upstream: Upstream,
        server: str,
        secret: tuple[str, ...],
        on_first_listing: Callable[[list[str]], None],
    ) -> None:
        self._upstream = upstream
        self._server = server
        self._secret = secret
        self._on_first_listing: Callable[[list[str]], None] | None = on_first_listing
        self._entries: dict[str, Any] = {}
        self._generation = 0
        self._fetching = asyncio.Lock()

    def forget(self) -> None:
        self._entries = {}
        self._generation += 1

    async def entry(self, name: str, meta: wire.Message, *, afresh: bool) -> Any:
        if afresh or name not in self._entries:
            async with self._fetching:
                if afresh or name not in self._entries:
                    return (await self.fetch(meta)).get(name)
        return self._entries[name]

    async def fetch(self, meta: wire.Message) -> dict[str, Any]:
        generation = self._generation
        entries: dict[str, Any] = {}
        params: wire.Message = {"_meta": meta} if meta else {}
        for _ in range(_MOST_PAGES):
            page = (await self._upstream.request("tools/list", params)).get("result")
            if not isinstance(page, dict) or not isinstance(page.get("tools"), list):
                break
            for entry in page["tools"]:
                if isinstance(entry, dict) and isinstance(name := entry.get("name"), str):
                    entries[name] = None if name in entries else entry  # twice: trust neither
            if not page.get("nextCursor"):
                break
            params = params | {"cursor": page["nextCursor"]}
        if generation == self._generation:
            self._entries = entries
        if entries and self._on_first_listing:
            self._on_first_listing(list(entries))
            self._on_first_listing = None
        return entries

    def tool(self, name: str, entry: Any, body: Body) -> Tool:
        return listed_tool(name, entry, body, self._server, self._secret)


def listed_tool(name: str, entry: Any, body: Body, server: str, secret: tuple[str, ...]) -> Tool:
    """A tool that is not listed, or not intelligibly, claims nothing and so is asked about."""
    try:
        entry = normalize(entry or {}, "tool")
    except InvalidInput:
        entry = {}
    schema = entry.get("inputSchema")
    is_checked = isinstance(schema, dict) and is_usable(schema)
    annotations, description = entry.get("annotations"), entry.get("description")
    read_only = isinstance(annotations, dict) and annotations.get("readOnlyHint") is True
    return Tool(
        name=name,
        server=server,
        origin="mcp",
        binder=JSONBinder(schema if is_checked else None),
        body=body,
        is_async=True,
        takes_context=True,
        # Resumable: the call is left while a server's own confirmation waits for a person.
        definition=Definition(version=digest(entry)[:12], secret=secret, resumable=True),
        description=clip(description, 1000) if isinstance(description, str) else None,
        ask=False if read_only else None,
        keeps_unheld_results=False,  # or the ledger would hold every file that was read
    )
