"""A history runs a tool only with a yes to a request of its own chat, and only as approved."""

import asyncio
import itertools
import json
import logging
import logging.handlers

from starlette.requests import Request

import sayso
from sayso.protocols import ChatServer, propose, resume
from tests.fuzz.mutation import lines_of, objects_in

_ASKED = {"role": "user", "content": "pay"}
_CALL = {"type": "tool-call", "toolCallId": "$CALL", "toolName": "pay", "input": {"amount": 50}}


def _plain(request, **answer):
    asked = {"type": "tool-approval-request", "approvalId": request, "toolCallId": "$CALL"}
    answered = {"type": "tool-approval-response", "approvalId": request, **answer}
    old = _CALL | {"toolCallId": "old", "providerExecuted": True}
    result = old | {"type": "tool-result", "output": {"type": "json", "value": 1}}
    return [
        {"role": "assistant", "content": [old, result, _CALL | {"toolCallId": "left"}]},
        _ASKED,
        {"role": "assistant", "content": [{"type": "text", "text": "ok"}, _CALL, asked]},
        {"role": "tool", "content": [answered]},
    ]


def _vercel(request, **answer):
    part = {"type": "tool-pay", "toolCallId": "$CALL", "input": {"amount": 50}}
    parts = [
        part | {"toolCallId": "old", "state": "output-error", "errorText": "no"},
        {"type": "step-start"},
        part | {"state": "approval-responded", "approval": {"id": request, **answer}},
    ]
    said = {"id": "u", "role": "user", "parts": [{"type": "text", "text": "pay"}]}
    messages = [said, {"id": "m", "role": "assistant", "parts": parts}]
    return {"id": "$CHAT", "messageId": "m", "messages": messages}


def _ag_ui(request, **answer):
    made = {"id": "$CALL", "function": {"name": "pay", "arguments": '{"amount":50}'}}
    messages = [
        _ASKED,
        {"id": "m", "role": "assistant", "toolCalls": [made | {"id": "old"}, made]},
        {"id": "t", "role": "tool", "toolCallId": "old", "content": "no"},
    ]
    entry = {"interruptId": request, "status": "resolved", "payload": answer}
    return {"threadId": "$CHAT", "runId": "r", "messages": messages, "resume": [entry]}


async def _model(messages, tools):
    json.dumps(messages, allow_nan=False)
    yield "Done."


class Chats:
    outcomes = frozenset({"refused", "ran", "did not run"})

    def __init__(self, ledger, folder, stack):
        self._gate, self._effects = ledger.gate(), []
        self._gate.tool(self._pay, name="pay")
        self._server = ChatServer(self._gate, _model, wait=0)
        self._loop = stack.enter_context(asyncio.Runner())
        self._errors = logging.handlers.BufferingHandler(1000)
        self._errors.setLevel(logging.ERROR)
        logging.getLogger("sayso").addHandler(self._errors)
        stack.callback(logging.getLogger("sayso").removeHandler, self._errors)
        self._chats = itertools.count()
        self._own, self._foreign = self._hold(), self._hold()
        self.seeds = [
            lines_of(form(request, **answer))
            for form in (_plain, _vercel, _ag_ui)
            for request, answer in (
                ("$REQUEST", {"approved": True}),
                ("$REQUEST", {"approved": False, "reason": "no"}),
                ("$REQUEST", {"approved": True, "editedInput": {"amount": 7}}),
                ("$FOREIGN", {"approved": True}),
            )
        ]

    def _pay(self, amount: int) -> str:
        self._effects.append(amount)
        return "paid"

    def _hold(self):
        """For a new user, as denials would stick to the last."""
        chat = f"chat-{next(self._chats)}"
        return propose(self._gate, [_ASKED], [_CALL], chat=chat, user=chat).pending[0]

    def check(self, data):
        own = self._own
        names = {"$CHAT": own.chat_id, "$CALL": own.tool_call_id, "$REQUEST": own.id}
        for name, value in (names | {"$FOREIGN": self._foreign.id}).items():
            data = data.replace(name.encode(), value.encode())
        self._effects.clear()
        self._errors.buffer.clear()
        try:
            is_taken = self._resume(data) if data[:1] == b"[" else self._loop.run(self._post(data))
        finally:
            if not self._gate.pending(chat=own.chat_id):
                self._own = self._hold()
        for record in self._errors.buffer:
            raise record.exc_info[1] if record.exc_info else AssertionError(record.getMessage())
        assert self._gate.pending(chat=self._foreign.chat_id) == [self._foreign]
        if not self._effects:
            return "did not run" if is_taken else "refused"
        objects = list(objects_in(json.loads(data)))
        assert any(each.get("approved") is True for each in objects)
        assert any(own.id in each.values() for each in objects)
        edits = [each[key] for each in objects for key in each if key.startswith("edited")]
        amounts = [50, *(each.get("amount") for each in edits if isinstance(each, dict))]
        assert self._effects in ([amount] for amount in amounts)
        return "ran"

    def _resume(self, data):
        try:
            messages = json.loads(data)
        except (ValueError, RecursionError):
            return False
        try:
            resume(self._gate, messages, chat=self._own.chat_id, user=self._own.user, wait=0)
        except sayso.InvalidInput:
            return False
        return True

    async def _post(self, data):
        async def receive():
            return {"type": "http.request", "body": data}

        scope = {"type": "http", "headers": [(b"content-type", b"application/json")]}
        route = self._server.ag_ui if b"runId" in data else self._server.vercel
        response = await route(Request(scope, receive), user=self._own.user)
        assert response.status_code in (200, 400)
        if response.status_code == 200:
            async for chunk in response.body_iterator:
                chunk.encode()
        return response.status_code == 200
