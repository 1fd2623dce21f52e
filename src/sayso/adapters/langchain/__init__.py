"""Sayso for LangChain and LangGraph."""

from .._extras import require

require("langchain")

from ._middleware import SaysoMiddleware  # noqa: E402
from ._node import SaysoToolNode  # noqa: E402

__all__ = ["SaysoMiddleware", "SaysoToolNode"]
