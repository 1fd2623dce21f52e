"""What a call reaches on the agent's machine."""

from .record import Record


class Targets(Record, frozen=True, kw_only=True, omit_defaults=True):
    """Found in the agent's process, since the policy may be judged on another machine."""

    folder: str | None = None
