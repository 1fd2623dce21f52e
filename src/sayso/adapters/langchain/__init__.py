"""Sayso for LangChain and LangGraph."""

from sayso.adapters._extras import require

require("langchain")

from ._middleware import SaysoMiddleware, gate_factory  # noqa: E402
from ._node import SaysoToolNode, tools_condition  # noqa: E402

__all__ = ["SaysoMiddleware", "SaysoToolNode", "gate_factory", "tools_condition"]
