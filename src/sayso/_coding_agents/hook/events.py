"""What a host sends to a hook."""

from sayso._coding_agents.base import Body, Host, Step, sender_of
from sayso._core.errors import InvalidInput, suggest
from sayso._core.values import check_name, parse, storable, truncate

MAX_BODY = 64 * 1024 * 1024  # a result can be large. Arguments have the gate's own limit


def read_body(host: Host, data: bytes) -> tuple[Host, Step, Body]:
    """The host is the one that sent the event, which may run another's hooks."""
    if len(data) > MAX_BODY:
        raise InvalidInput(f"the hook's input is over the limit of {MAX_BODY >> 20} MB.")
    if not data.strip():
        raise InvalidInput(f"the hook's input is empty. {host.title} sends it as JSON on stdin.")
    # The host has read these numbers as floats already.
    body = parse(data.removeprefix(b"\xef\xbb\xbf"), "the hook's input", exact=False)
    if not isinstance(body, dict):
        raise InvalidInput("the hook's input must be a JSON object.")
    name = check_name(body.get("hook_event_name"), "hook_event_name")
    host = sender_of(name, host)
    if name not in host.events:
        raise InvalidInput(
            f"Sayso handles no event {truncate(name, 60)!r} of {host.title}. "
            f"{suggest(name, host.events)}"
        )
    return host, host.events[name], body


class Event:
    def __init__(self, host: Host, step: Step, body: Body) -> None:
        self.host, self.step, self.body = host, step, body
        check_name(body.get("tool_name"), "tool_name")
        self.server, self.name = host.tool(body)
        check_name(self.name, "A tool's name")
        if self.server is not None:
            check_name(self.server, "A server's name")
        self.chat = self._optional("session_id") or self._optional("conversation_id")
        self.use_id = self._optional("tool_use_id")
        if step is Step.SKILL and self.use_id:  # it is the Skill tool's id, a colon and a number
            self.use_id = self.use_id.partition(":")[0]
        subagent = self._optional("agent_id") and (self._optional("agent_type") or "subagent")
        self.agent_path = ("main", subagent) if subagent else ()
        self.arguments: Body = body.get("tool_input")  # type: ignore[assignment]
        if not isinstance(self.arguments, dict):
            raise InvalidInput("tool_input must be a JSON object.")
        self.cwd: str | None = body.get("cwd") or None
        path = self.cwd or ""
        if not isinstance(path, str) or "\0" in path or storable(path) != path:
            raise InvalidInput("cwd must be a path.")

    def is_among(self, own_tools: tuple[str, ...]) -> bool:
        """A server's tool is none of the host's own, whatever it is called."""
        return self.server is None and self.name in own_tools

    def without_remark(self, arguments: Body) -> Body:
        """A model words a command's description afresh each time, and it changes nothing."""
        if not self.is_among((self.host.shell,)):
            return arguments
        return {name: value for name, value in arguments.items() if name != "description"}

    def _optional(self, name: str) -> str | None:
        value = self.body.get(name)
        return None if value in (None, "") else check_name(value, name)
