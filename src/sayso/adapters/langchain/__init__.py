"""Sayso for LangChain and LangGraph.

`_middleware.py` serves `create_agent`, and `_node.py` serves a hand-built graph. Both pass each
call to `_calls.py`. A resume value must never count as a decision, since only the ledger has those.
"""

from sayso.adapters._extras import require

require("langchain")

from ._middleware import SaysoMiddleware, gate_factory  # noqa: E402
from ._node import SaysoToolNode, tools_condition  # noqa: E402

__all__ = ["SaysoMiddleware", "SaysoToolNode", "gate_factory", "tools_condition"]
