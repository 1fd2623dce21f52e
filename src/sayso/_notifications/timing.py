"""How long senders wait for things, in seconds."""

import random
from typing import NamedTuple


class Timing(NamedTuple):
    poll: float = 0.5  # also the time in which a burst gathers into a digest
    lease: float = 30.0  # on a channel; it is renewed after a third of that
    digest_window: float = 60.0
    first_retry: float = 1.0
    longest_retry: float = 300.0
    give_up: float = 3 * 86400.0  # on a notice that can't be sent
    keep: float = 7 * 86400.0  # the notices of requests that have ended
    forget: float = 86400.0  # a channel that no sender has in its settings

    def backoff(self, failures: int) -> float:
        wait = min(self.first_retry * 2.0 ** min(failures - 1, 30), self.longest_retry)
        return wait * random.uniform(0.8, 1.0)
