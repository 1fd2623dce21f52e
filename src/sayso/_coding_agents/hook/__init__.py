"""Coding agents' hooks: one short process for each event, which answers in the agent's dialect.

Start-up time counts, so this package imports little, and late.
"""

DEFAULT_WAIT = 45.0  # with the grace, under the shortest default timeout of any host
# Seconds after the wait at which the answer is no, whatever holds it up. A ledger that is locked
# or out of reach gives up just before, with a more telling error.
GRACE = 12.0


class Options:
    def __init__(
        self,
        host: str,
        *,
        wait: float = DEFAULT_WAIT,
        url: str | None = None,
        policy: str | None = None,
        agent: str | None = None,
        user: str | None = None,
        token_file: str | None = None,
    ) -> None:
        self.host = host
        self.wait = wait
        self.url = url
        self.policy = policy
        self.agent = agent
        self.user = user
        self.token_file = token_file

    def token(self) -> str | None:
        from sayso._system.settings import read_token

        return read_token(self.token_file) if self.token_file else None
