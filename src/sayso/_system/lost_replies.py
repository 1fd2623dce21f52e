"""Telling an MCP call that failed from one whose reply was lost, which may have taken effect."""

from collections.abc import Iterator

from sayso._core.errors import OutcomeUnknown

# Clients, proxies and gateways make these up when they get no reply, or none that they can read:
# a closed connection, a timeout, an internal error and a parse error.
_LOST_CODES = (-32000, -32001, -32603, -32700)
_LOST_STATUSES = (303, 408, 424, 499)  # like a 5xx, these can come after the server has acted
# These exceptions are matched by name, since each framework has its own MCP and HTTP clients.
_TOOL_FAILED = ("ToolError",)
_NOT_SENT = ("ConnectError", "ConnectTimeout", "ConnectionRefusedError")


def may_be_lost(code: object, message: object = "") -> bool:
    """Whether a JSON-RPC error code or an HTTP status may stand for a lost reply."""
    if not isinstance(code, int) or code in (*_LOST_CODES, *_LOST_STATUSES) or 500 <= code < 600:
        return True
    # Python's client calls the request invalid when a proxy answers it with a web page.
    return str(message).startswith("Unexpected content type")


def hosted_call_failed(error: object) -> bool:
    """Whether the error of an `mcp_call` that OpenAI ran shows that the call failed."""
    kind, code = getattr(error, "type", None), getattr(error, "code", None)
    if kind in ("http_error", "mcp_protocol_error"):
        return not may_be_lost(code)
    return kind == "mcp_tool_execution_error"


def raise_if_lost(error: BaseException) -> None:
    """Raise `OutcomeUnknown`, unless an MCP client's error shows that the call failed."""
    # Only codes and kinds are quoted, as the client's own message may hold a confirmation token.
    for each in _causes(error):
        if type(each).__name__ in (*_TOOL_FAILED, *_NOT_SENT):
            return
        if (code := getattr(getattr(each, "error", None), "code", None)) is not None:
            if not may_be_lost(code, each):
                return
            raise OutcomeUnknown(f"the MCP server gave no usable answer (error {code})") from None
    raise OutcomeUnknown(f"the MCP server gave no usable answer ({type(error).__name__})") from None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        if isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
            error = error.exceptions[0]
        else:
            error = error.__cause__
