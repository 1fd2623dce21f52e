"""Whatever either side sends, the gateway goes on, and the server is never sent a held call."""

import asyncio
import itertools
import json

from sayso._gate.runtime import Scope
from sayso._policy.matching.workspace import ELSEWHERE
from sayso.mcp._gateway.gateway import Gateway
from sayso.mcp._gateway.settings import Settings
from sayso.mcp._upstream.base import Upstream
from sayso.mcp._wire import jsonrpc
from tests.fuzz.mutation import lines_of

_SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}
_TOOLS = [
    {"name": "look", "inputSchema": _SCHEMA, "annotations": {"readOnlyHint": True}},
    {"name": "wipe", "description": "Wipes.", "inputSchema": _SCHEMA},
]
_STATELESS = {jsonrpc.VERSION: "2026-07-28", jsonrpc.CAPABILITIES: {"elicitation": {"url": {}}}}


def _message(method, number=None, **params):
    return {"jsonrpc": "2.0", "method": method, "params": params} | (
        {"id": number} if number else {}
    )


def _reply(**result):
    return {"jsonrpc": "2.0", "id": "$ID", "result": result}


_HELLO = _message("initialize", 1, protocolVersion="2025-11-25", capabilities={"roots": {}})
_LOOK = _message("tools/call", 2, name="look", arguments={"n": 1}, _meta={"progressToken": 1})
_WIPE = _message("tools/call", 3, name="wipe", arguments={"n": 1})
_CLIENTS = [
    [_HELLO, _message("notifications/initialized"), _message("tools/list", 4), _LOOK, _WIPE],
    [_WIPE],
    [_WIPE, _message("notifications/cancelled", requestId=3, reason="timed out")],
    [_HELLO, _message("tools/call", 3, name="wipe", task={"ttl": 1000})],
    [_message("tasks/get", 4, taskId="sayso-1"), {"id": 9, "result": {"roots": [{"uri": "x"}]}}],
    [_message("tools/call", 3, name="wipe", _meta=_STATELESS, requestState="s", inputResponses={})],
]
# Its handshake, its tools, a tool's result, and then what it says unasked.
_SERVER = [
    _reply(protocolVersion="2025-11-25", capabilities={"tools": {}, "tasks": {"requests": {}}}),
    _reply(tools=_TOOLS),
    _reply(content=[{"type": "text", "text": "{}"}], structuredContent={"a": 1}, isError=False),
    _message("notifications/progress", progressToken=1, progress=0, message="busy"),
    _message("notifications/message", level="info", data={"a": ["b"]}),
    _message("notifications/tasks/status", taskId="t", status="working"),
    _message("roots/list", 9, _meta={f"{jsonrpc.META}related-task": {"taskId": "t"}}),
]
_FAILING = [*_SERVER[:2], {"id": "$ID", "error": {"code": -1, "message": "no", "data": {}}}]


class _Server(Upstream):
    def __init__(self, lines):
        super().__init__()
        self.heard = []
        self._replies = dict(zip(("initialize", "tools/list", "tools/call"), lines, strict=False))

    def send(self, packet, schema=None):
        self.heard.append(packet.line)
        if packet.method is not None and packet.id is not None:
            asyncio.get_running_loop().call_soon(self._answer, packet)

    def say(self, line):
        if packet := jsonrpc.read_from_server(line):
            self._receive(packet)

    def _answer(self, request):
        number = json.dumps(request.id).encode()
        self.say(self._replies.get(request.method, b"").replace(b'"$ID"', number))
        # In case that was no answer, which the gateway would rightly wait for.
        if request.method != "tools/call" or self._expected.get(request.id):
            self.say(b'{"id":%s,"error":{"code":-32601,"message":"no"}}' % number)

    def pause(self, is_paused):
        pass

    async def stop(self):
        return 0


def _tools_called(line):
    """As the most forgiving of servers would read it: any case, any duplicate, any line break."""

    def members(value, name):
        pairs = value if isinstance(value, tuple) else ()
        return [each for key, each in pairs if key.partition("\0")[0].casefold() == name]

    assert len(line.splitlines()) == 1
    message = json.loads(line, object_pairs_hook=tuple, parse_int=float)
    assert isinstance(message, tuple)
    if any(str(each).strip().casefold() == "tools/call" for each in members(message, "method")):
        return [name for each in members(message, "params") for name in members(each, "name")]
    return []


class _Relay:
    def __init__(self, ledger, folder, stack):
        ledger.set_policy('[[rule]]\ntool = "look"\neffect = "allow"')
        self._loop = stack.enter_context(asyncio.Runner())
        self._settings = Settings(
            runtime=ledger.gate()._runtime,
            scope=Scope(),
            connect=None,
            server="fuzz",
            place="fuzz",
            workspace=lambda _: ELSEWHERE,
            secret=(),
            wait=0,
            inbox="http://localhost",
            answers_in_client=False,
        )
        self._chats = itertools.count()

    def _exchange(self, client, server):
        """Afresh each time, so that an input fails by itself."""
        self._settings.scope = Scope(chat=str(next(self._chats)))
        return self._loop.run(self._converse(client.split(b"\n"), server.split(b"\n")))

    async def _converse(self, client, server):
        upstream, told, failures, is_refused = _Server(server), [], [], False
        asyncio.get_running_loop().set_exception_handler(lambda _, news: failures.append(news))
        gateway = Gateway(self._settings, upstream, told.append)
        for line in filter(bytes.strip, client):
            try:
                gateway.from_client(jsonrpc.read_from_client(line))
            except jsonrpc.Refusal as refusal:
                told.append(refusal.reply)
                is_refused = True
            await asyncio.sleep(0)
        for line in server[3:]:
            upstream.say(line)
        async with asyncio.timeout(60):
            while gateway._holds.open or gateway._polls:  # noqa: ASYNC110
                await asyncio.sleep(0.001)
        await gateway.close()
        for failure in failures:
            raise failure["exception"]
        for packet in told:
            assert len(packet.line.splitlines()) == 1
            assert b"Sayso failed" not in packet.line, packet.line
        called = [name for line in upstream.heard for name in _tools_called(line)]
        return called, is_refused


class McpClients(_Relay):
    outcomes = frozenset({"refused", "ran", "did not run"})
    seeds = tuple(lines_of(*messages) for messages in _CLIENTS)

    def check(self, data):
        called, is_refused = self._exchange(data, lines_of(*_SERVER))
        assert all(name == "look" for name in called)
        return "refused" if is_refused else "ran" if called else "did not run"


class McpServers(_Relay):
    outcomes = frozenset({"ran", "did not run"})
    seeds = (lines_of(*_SERVER), lines_of(*_FAILING))

    def check(self, data):
        called, _ = self._exchange(lines_of(_HELLO, _LOOK, _WIPE), data)
        assert called in ([], ["look"])
        return "ran" if called else "did not run"
