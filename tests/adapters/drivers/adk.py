from typing import Any

from google.adk.agents import LlmAgent
from google.adk.apps import App
from google.adk.models import BaseLlm, LlmResponse
from google.adk.models._malformed_function_calls import report_malformed_function_calls
from google.adk.runners import Runner
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools import AgentTool, FunctionTool
from google.genai import types

from sayso.adapters.adk import SaysoPlugin, resume_message

GO = types.Content(role="user", parts=[types.Part(text="go")])
SESSION = {"user_id": "u1", "session_id": "session-1"}


class Model(BaseLlm):
    model: str = "scripted"
    job: Any
    nested: bool = False

    async def generate_content_async(self, llm_request, stream=False):
        parts = [part for content in llm_request.contents for part in content.parts]
        results = [part.function_response.response for part in parts if part.function_response]
        turns = sum(content.role == "model" for content in llm_request.contents)
        uses = self.job.next_turn(turns, results, self.nested)
        broken = [use.name for use in uses if isinstance(use.arguments, str)]
        calls = [
            types.Part(function_call=types.FunctionCall(id=u.id, name=u.name, args=u.arguments))
            for u in uses
            if u.name not in broken
        ]
        calls[:0] = [types.Part(text=self.job.says)] if self.job.says else []
        parts = calls if uses else [types.Part(text=f"done: {results}")]
        response = LlmResponse(content=types.Content(role="model", parts=parts))
        yield report_malformed_function_calls(response, broken)  # as ADK's own clients do


async def run(job, state, resuming):
    pay, note, wipe = job.functions()
    tools = [pay, note, FunctionTool(wipe, require_confirmation=True), *job.more]
    helper = LlmAgent(name="helper", model=Model(job=job, nested=True), tools=tools)
    if job.server:
        from google.adk.tools.mcp_tool import McpToolset, StreamableHTTPConnectionParams

        connection = StreamableHTTPConnectionParams(url=job.server, timeout=60)
        tools = [McpToolset(connection_params=connection)]
    agent = LlmAgent(name="main", model=Model(job=job), tools=[*tools, AgentTool(helper)])
    app = App(name="app", root_agent=agent, plugins=[SaysoPlugin(job.gate, **job.options)])
    sessions, message = SqliteSessionService(str(state / "sessions.db")), GO
    if resuming:
        message = resume_message((await sessions.get_session(app_name="app", **SESSION)).events)
    async with Runner(app=app, session_service=sessions, auto_create_session=True) as runner:
        events = [event async for event in runner.run_async(new_message=message, **SESSION)]
    return any(event.long_running_tool_ids for event in events)
