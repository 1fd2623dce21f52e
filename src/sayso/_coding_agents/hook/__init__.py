"""The process that a coding agent starts for each hook event.

`process.py` reads the event and makes sure that there is an answer in time. `before_tool.py`
decides whether the tool may run, and `after_tool.py` records how it ended.

The agent waits for this process at every tool use, so the package imports little, and late.
"""

from msgspec import Struct

from sayso._coding_agents.limits import DEFAULT_WAIT
from sayso._system.settings import read_token


class Options(Struct):
    """The flags of `sayso hook AGENT`. `agent` is the name under which calls are recorded."""

    coding_agent: str
    wait: float = DEFAULT_WAIT
    url: str | None = None
    policy: str | None = None
    agent: str | None = None
    tenant: str | None = None
    user: str | None = None
    token_file: str | None = None
    keep: float | None = None
    is_in_background: bool = False  # the agent has its answer already

    def token(self) -> str | None:
        return read_token(self.token_file) if self.token_file else None
