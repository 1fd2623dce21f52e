import json
import uuid

from adapters_base import Base
from claude_agent_sdk import (
    ClaudeAgentOptions,
    HookMatcher,
    ResultMessage,
    create_sdk_mcp_server,
    query,
)
from claude_agent_sdk import tool as sdk_tool

from sayso.adapters.claude import gate_options, resume_prompt
from tests.adapters.messages_endpoint import messages_endpoint


def respond(body):
    """The prompt says how many calls to make, and with what."""
    messages = body["messages"]
    first = messages[0]["content"]
    texts = [first] if isinstance(first, str) else [block["text"] for block in first]
    turns, arguments = next(text for text in texts if text.startswith("pay ")).split(" ", 2)[1:]
    if sum(each["role"] == "assistant" for each in messages) >= int(turns):
        return [{"type": "text", "text": "ok"}]
    call = {"id": f"toolu_{uuid.uuid4().hex}", "name": "mcp__app__pay", "input": arguments}
    return [{"type": "tool_use", **call}]


async def run(prompt, options):
    messages = [each async for each in query(prompt=prompt, options=options)]
    return next(each for each in messages if isinstance(each, ResultMessage)).session_id


class Bench(Base):
    # A run starts a process, whose start varies by more than all its calls cost.
    WARM_UP, ROUNDS, TURNS = 1, 12, 30
    IN_LOCKSTEP = ("plain", "bare", "gated", "hooks")

    async def __aenter__(self):
        self.enter_context(messages_endpoint(respond, self.folder))
        return self

    def options(self, tool, **more):
        @sdk_tool("pay", "Pay.", {"amount": int})
        async def pay(arguments):
            return {"content": [{"type": "text", "text": await tool(**arguments)}]}

        servers = {"app": create_sdk_mcp_server("app", tools=[pay])}
        return ClaudeAgentOptions(
            tools=[], cwd=self.folder, setting_sources=[], mcp_servers=servers, **more
        )

    def allowed(self, tool, gate, arguments):
        options = self.options(tool, allowed_tools=["mcp__app__pay"])
        options = gate_options(options, gate) if gate else options
        return lambda: run(f"pay {self.TURNS} {json.dumps(arguments)}", options)

    def with_empty_hooks(self, tool, arguments):
        async def nothing(*_):
            return {}

        hooks = {"PreToolUse": [HookMatcher(hooks=[nothing])]}
        options = self.options(tool, allowed_tools=["mcp__app__pay"], hooks=hooks)
        return lambda: run(f"pay {self.TURNS} {json.dumps(arguments)}", options)

    def held(self, tool, gate, arguments, approve):
        def options(decision, resume=None):
            async def hook(*_):
                output = {"hookEventName": "PreToolUse", "permissionDecision": decision}
                return {"hookSpecificOutput": output}

            if gate:
                return gate_options(self.options(tool, resume=resume), gate, pause=True)
            return self.options(
                tool, resume=resume, hooks={"PreToolUse": [HookMatcher(hooks=[hook])]}
            )

        async def cycle():
            session = await run(f"pay 1 {json.dumps(arguments)}", options("defer"))
            approve()
            await run(resume_prompt(), options("allow", session))

        return cycle
