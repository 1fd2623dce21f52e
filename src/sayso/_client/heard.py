"""Approvals that a server announced, which save a round trip on the way to the claim."""

import threading
import time
from collections import OrderedDict

from sayso._core.model.call import Call

_FRESH = 0.2
_REMEMBERED = 4096


class Heard:
    """Using one is safe, as a claim fails if the call has moved on."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # By call: the newest version seen, and an announcement of it that is still unused.
        self._latest: OrderedDict[str, tuple[int, Call | None, float]] = OrderedDict()

    def note(self, call: Call, *, is_announced: bool = False) -> Call:
        """An announcement can arrive after a reply that has overtaken it, and is then ignored."""
        with self._lock:
            version = self._latest.get(call.id, (0,))[0]
            if call.version > version or (call.version == version and not is_announced):
                unused = call if is_announced else None
                self._latest[call.id] = (call.version, unused, time.monotonic())
                self._latest.move_to_end(call.id)
            if len(self._latest) > _REMEMBERED:
                self._latest.popitem(last=False)
        return call

    def take(self, call_id: str) -> Call | None:
        with self._lock:
            _, call, heard_at = self._latest.get(call_id, (0, None, 0))
        return self.note(call) if call and time.monotonic() - heard_at < _FRESH else None
