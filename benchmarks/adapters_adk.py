import uuid

from adapters_base import Base
from google.adk.agents import LlmAgent
from google.adk.apps import App
from google.adk.models import BaseLlm, LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools import FunctionTool
from google.genai import types

from sayso.adapters.adk import SaysoPlugin, resume_message

GO = types.Content(role="user", parts=[types.Part(text="go")])


class Scripted(BaseLlm):
    model: str = "scripted"
    arguments: dict
    turns: int

    async def generate_content_async(self, llm_request, stream=False):
        part = types.Part(text="ok")
        if len(llm_request.contents) // 2 < self.turns:
            part = types.Part.from_function_call(name="pay", args=self.arguments)
        yield LlmResponse(content=types.Content(role="model", parts=[part]))


def sender(model, tool, plugins, sessions):
    app = App(
        name="app", root_agent=LlmAgent(name="main", model=model, tools=[tool]), plugins=plugins
    )
    runner = Runner(app=app, session_service=sessions, auto_create_session=True)

    async def send(session, message):
        events = runner.run_async(user_id="u1", session_id=session, new_message=message)
        return [event async for event in events]

    return send


def confirmation(events):
    asked = next(event for event in events if event.long_running_tool_ids).get_function_calls()[0]
    reply = types.FunctionResponse(id=asked.id, name=asked.name, response={"confirmed": True})
    return types.Content(role="user", parts=[types.Part(function_response=reply)])


class Bench(Base):
    def allowed(self, tool, gate, arguments):
        model = Scripted(arguments=arguments, turns=self.TURNS)
        send = sender(model, tool, [SaysoPlugin(gate)] if gate else [], InMemorySessionService())
        return lambda: send(uuid.uuid4().hex, GO)

    def with_empty_hooks(self, tool, arguments):
        model = Scripted(arguments=arguments, turns=self.TURNS)
        send = sender(model, tool, [BasePlugin("empty")], InMemorySessionService())
        return lambda: send(uuid.uuid4().hex, GO)

    def held(self, tool, gate, arguments, approve):
        send = sender(
            Scripted(arguments=arguments, turns=1),
            FunctionTool(tool, require_confirmation=True),
            [SaysoPlugin(gate, pause=True)] if gate else [],
            SqliteSessionService(str(self.folder / f"sessions-{bool(gate)}.db")),
        )

        async def cycle():
            events = await send(session := uuid.uuid4().hex, GO)
            approve()
            await send(session, resume_message(events) if gate else confirmation(events))

        return cycle
