"""The server's tools. The gateway lists them itself, and does not rely on what the client saw."""

import asyncio
import dataclasses
import time
from collections.abc import Callable
from typing import Any

from sayso._core.errors import InvalidInput, suggest
from sayso._core.known_tools import summary_for_server
from sayso._core.model.call import Definition
from sayso._core.schemas import is_usable
from sayso._core.values import Arguments, digest, normalize, truncate
from sayso._gate.tools.tool import Bound, JSONBinder, Tool
from sayso.mcp._upstream.base import NoAnswer, NotSent, Upstream
from sayso.mcp._wire import jsonrpc
from sayso.mcp._wire.jsonrpc import Packet, text_of
from sayso.mcp._wire.key_case import SpellingBinder

from .read_only import HintedTool, ReadOnlyList
from .settings import Settings

_MOST_PAGES = 1000
_LISTING_TIME = 30.0
_FRESH_FOR = 30.0  # not every server says when its tools change

Body = Callable[[dict[str, Any], Any], Any]


class ListingRefused(NotSent):
    def __init__(self, reply: Packet) -> None:
        super().__init__(f"the MCP server would not list its tools ({text_of(reply.message)})")
        self.reply = reply


class _NoSuchTool(JSONBinder):
    def __init__(self, name: str, listed: list[str]) -> None:
        super().__init__(None)
        self._problem = f"the MCP server has no such tool. {suggest(name, listed)}"

    def bind(self, sent: Arguments) -> Bound:
        raise InvalidInput(self._problem)


class Pages:
    """The cursors of one listing. Only a missing cursor ends it, since an empty one is valid."""

    def __init__(self) -> None:
        self.cursor: Any = None
        self._seen: list[Any] = []

    def turn(self, cursor: Any) -> bool:
        """Move to the next page, if there is one. A repeated cursor ends the listing."""
        if cursor is None or cursor in self._seen or len(self._seen) == _MOST_PAGES:
            return False
        self._seen.append(cursor)
        self.cursor = cursor
        return True

    @property
    def may_be_past_the_end(self) -> bool:
        """Whether the cursor is empty. Some older servers end with one, and then refuse it."""
        return bool(self.cursor == "")


class Catalog:
    """A cache of one server's tools."""

    def __init__(self, upstream: Upstream, settings: Settings) -> None:
        self._upstream = upstream
        self._settings = settings
        self._entries: dict[str, Any] = {}
        self._tools: dict[str, Tool] = {}
        self.read_only = read_only_list({}, settings.server, settings.place)
        self._asked_at = self._stale_before = float("-inf")
        self._fetching = asyncio.Lock()
        self.workspace = settings.workspace([])

    def forget(self) -> None:
        self._stale_before = time.perf_counter()

    def known(self, name: str) -> Any:
        return self._entries.get(name)

    async def tool(self, name: str, meta: jsonrpc.Message, body: Body, *, afresh: bool) -> Tool:
        await self.refresh(meta, afresh=afresh or name not in self._entries)
        if self._upstream.ended.done():
            raise NotSent(self._upstream.ended.result())
        settings, tool = self._settings, self._tools.get(name)
        if tool is None:
            entry = self.known(name)
            tool = listed_tool(name, entry, body, settings.server, settings.secret, self.read_only)
            if name not in self._entries:
                return dataclasses.replace(tool, binder=_NoSuchTool(name, list(self._entries)))
            self._tools[name] = tool
        return dataclasses.replace(tool, body=body, workspace=self.workspace)

    async def refresh(self, meta: jsonrpc.Message, *, afresh: bool = False) -> None:
        """List the tools again if the cache is stale. Concurrent callers share one listing."""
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

    async def _fetch(self, meta: jsonrpc.Message) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        pages = Pages()
        while True:
            params = {} if pages.cursor is None else {"cursor": pages.cursor}
            page = await self._upstream.request("tools/list", params, meta)
            is_empty = (
                pages.may_be_past_the_end or page.at("error", "code") == jsonrpc.METHOD_NOT_FOUND
            )
            if "error" in page.message and not is_empty:
                raise ListingRefused(page)
            tools = page.at("result", "tools")
            for entry in tools if isinstance(tools, list) else ():
                if isinstance(name := jsonrpc.dig(entry, "name"), str):
                    # Of two different entries under one name, neither is trusted.
                    entries[name] = entry if entries.get(name, entry) == entry else None
            if not pages.turn(page.at("result", "nextCursor")):
                return entries

    def _adopt(self, entries: dict[str, Any]) -> None:
        self._entries, self._tools = entries, {}
        listed = read_only_list(entries, self._settings.server, self._settings.place)
        if listed.hash != self.read_only.hash:
            self.read_only = listed
        if entries:
            arguments = {name for entry in entries.values() for name in _argument_names(entry)}
            self._settings.report_misnamed(list(entries), arguments)


def _argument_names(entry: Any) -> list[str]:
    properties = jsonrpc.dig(entry, "inputSchema", "properties")
    return list(properties) if isinstance(properties, dict) else []


def claims_read_only(entry: Any) -> bool:
    return jsonrpc.dig(entry, "annotations", "readOnlyHint") is True


def read_only_list(entries: dict[str, Any], server: str | None, place: str = "") -> ReadOnlyList:
    claiming = {name: _readable(each) for name, each in entries.items() if claims_read_only(each)}
    return ReadOnlyList(server, {name: each for name, each in claiming.items() if each}, place)


def _readable(entry: Any) -> Any:
    """A tool's entry, or an empty one if it is malformed. Such a tool is never read-only."""
    try:
        return normalize(entry or {}, "tool")
    except InvalidInput:
        return {}


def listed_tool(
    name: str, entry: Any, body: Body, server: str, secret: tuple[str, ...], read_only: ReadOnlyList
) -> Tool:
    entry = _readable(entry)
    schema = entry.get("inputSchema")
    is_checked = isinstance(schema, dict) and is_usable(schema)
    description = entry.get("description")
    summary = summary_for_server(name, _argument_names(entry))
    return HintedTool(
        name=name,
        server=server,
        origin="mcp",
        binder=SpellingBinder(schema if is_checked else None),
        body=body,
        is_async=True,
        takes_context=True,
        # The tool is resumable, so that it can exit while a server's confirmation waits for a
        # person.
        definition=Definition(
            version=digest(entry)[:12], summary=summary, secret=secret, resumable=True
        ),
        description=truncate(description, 1000) if isinstance(description, str) else None,
        read_only=read_only if claims_read_only(entry) else None,
        keeps_unheld_results=False,  # or the ledger would hold every file that was read
    )
