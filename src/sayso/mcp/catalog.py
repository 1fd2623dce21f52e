"""The server's tools, as the gateway itself fetched them. What the client saw is no evidence."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from .._core.errors import InvalidInput
from .._core.model import Definition
from .._core.schemas import is_usable
from .._core.values import clip, digest, normalize
from .._gate.tool import Tool
from .._policy.naming import summary_for_server
from . import wire
from .replies import text_of
from .settings import Settings
from .spellings import SpellingBinder
from .upstream import NoAnswer, NotSent, Upstream
from .wire import Packet

_MOST_PAGES = 1000
_LISTING_TIME = 30.0
_FRESH_FOR = 30.0  # not every server says when its tools change

Body = Callable[[dict[str, Any], Any], Any]


class ListingRefused(NotSent):
    def __init__(self, reply: Packet) -> None:
        super().__init__(f"the MCP server would not list its tools ({text_of(reply.message)})")
        self.reply = reply


class Catalog:
    def __init__(self, upstream: Upstream, settings: Settings) -> None:
        self._upstream = upstream
        self._settings = settings
        self._entries: dict[str, Any] = {}
        self._tools: dict[str, Tool] = {}
        self._asked_at = self._stale_before = float("-inf")
        self._fetching = asyncio.Lock()
        self.workspace = settings.workspace([])

    def forget(self) -> None:
        self._stale_before = time.perf_counter()

    def known(self, name: str) -> Any:
        return self._entries.get(name)

    async def tool(self, name: str, meta: wire.Message, body: Body, *, afresh: bool) -> Tool:
        await self.refresh(meta, afresh=afresh or name not in self._entries)
        if self._upstream.ended.done():
            raise NotSent(self._upstream.ended.result())
        settings, tool = self._settings, self._tools.get(name)
        if tool is None:
            tool = listed_tool(name, self.known(name), body, settings.server, settings.secret)
            if tool.ask is False and not settings.claims.believes(name):
                tool = tool.but(ask=None)
            if name in self._entries:
                self._tools[name] = tool
        return tool.but(body=body, workspace=self.workspace)

    async def refresh(self, meta: wire.Message, *, afresh: bool = False) -> None:
        """Callers that wait together share one listing."""
        since = max(self._stale_before, time.perf_counter() - (0 if afresh else _FRESH_FOR))
        if self._asked_at > since:
            return
        try:
            async with asyncio.timeout(_LISTING_TIME), self._fetching:
                if self._asked_at <= since:
                    asked_at = time.perf_counter()
                    self._adopt(await self._fetch(meta))
                    self._asked_at = asked_at
        except TimeoutError:
            raise NotSent("the MCP server did not list its tools in time") from None
        except NotSent:
            raise
        except NoAnswer as problem:
            raise NotSent(str(problem)) from None

    async def _fetch(self, meta: wire.Message) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        params: wire.Message = {}
        for _ in range(_MOST_PAGES):
            page = await self._upstream.request("tools/list", params, meta)
            if "error" in page.message and page.at("error", "code") != wire.METHOD_NOT_FOUND:
                raise ListingRefused(page)
            tools = page.at("result", "tools")
            for entry in tools if isinstance(tools, list) else ():
                if isinstance(name := wire.dig(entry, "name"), str):
                    entries[name] = None if name in entries else entry  # twice: trust neither
            if not (cursor := page.at("result", "nextCursor")):
                break
            params = {"cursor": cursor}
        return entries

    def _adopt(self, entries: dict[str, Any]) -> None:
        self._entries, self._tools = entries, {}
        self._settings.claims.note({name: claims_read_only(each) for name, each in entries.items()})
        if entries:
            arguments = {name for entry in entries.values() for name in _argument_names(entry)}
            self._settings.report_misnamed(list(entries), arguments)


def _argument_names(entry: Any) -> list[str]:
    properties = wire.dig(entry, "inputSchema", "properties")
    return list(properties) if isinstance(properties, dict) else []


def claims_read_only(entry: Any) -> bool:
    return wire.dig(entry, "annotations", "readOnlyHint") is True


def listed_tool(name: str, entry: Any, body: Body, server: str, secret: tuple[str, ...]) -> Tool:
    """A tool that is not listed, or not intelligibly, claims nothing and so is asked about."""
    try:
        entry = normalize(entry or {}, "tool")
    except InvalidInput:
        entry = {}
    schema = entry.get("inputSchema")
    is_checked = isinstance(schema, dict) and is_usable(schema)
    description = entry.get("description")
    summary = summary_for_server(name, _argument_names(entry))
    return Tool(
        name=name,
        server=server,
        origin="mcp",
        binder=SpellingBinder(schema if is_checked else None),
        body=body,
        is_async=True,
        takes_context=True,
        # Resumable: the call is left while a server's own confirmation waits for a person.
        definition=Definition(
            version=digest(entry)[:12], summary=summary, secret=secret, resumable=True
        ),
        description=clip(description, 1000) if isinstance(description, str) else None,
        ask=False if claims_read_only(entry) else None,
        keeps_unheld_results=False,  # or the ledger would hold every file that was read
    )
