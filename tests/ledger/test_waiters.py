import threading
import time

import pytest

from sayso._contract import waiters
from sayso._contract.waiters import Waiters
from tests.support import eventually


class Deaf:
    def wait(self):
        time.sleep(0.01)
        return ()

    def close(self):
        pass


def test_the_watcher_outlives_any_error():
    listeners, woken = iter([None, Deaf()]), threading.Event()
    with Waiters(lambda: next(listeners) or int("no descriptor")).subscribe("c", woken.set):
        assert woken.wait(20)


def test_a_watcher_that_could_not_start_is_started_for_the_next_waiter(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    watching, woken = Waiters(Deaf), threading.Event()
    with monkeypatch.context() as exhausted:
        exhausted.setattr(threading.Thread, "start", refuse)
        with pytest.raises(RuntimeError), watching.subscribe("first", woken.set):
            pass
    with watching.subscribe("second", woken.set):
        assert woken.wait(20)


def test_a_notification_that_never_comes_only_delays_a_waiter(monkeypatch):
    monkeypatch.setattr(waiters, "_WAKE_ANYWAY", 0.02)
    wakes = []
    with Waiters(Deaf).subscribe("c", lambda: wakes.append(1)):
        eventually(lambda: len(wakes) > 2)
