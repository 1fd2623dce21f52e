from contextlib import ExitStack, closing

import pytest

from sayso._notifications.config import parse_channels
from sayso._notifications.delivery.sender import Sender
from tests.notifications.support import INBOX, QUICK, SECRET
from tests.support.endpoints import Endpoint
from tests.support.internals import Profile, connect
from tests.support.slack import ScriptedSlack


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def local(ledger):
    """The database, as a process other than the agent's opens it."""
    with closing(connect(getattr(ledger, "database", ledger.url), judges=False)) as local:
        yield local


@pytest.fixture
def people(local):
    people = local.people
    for name, group in (("ana", "finance"), ("ben", "finance"), ("cy", "oncall")):
        profile = Profile(
            groups=(group,), email=f"{name}@example.com", slack_id=f"U0{name.upper()}"
        )
        people.add(name, profile)
    return people


@pytest.fixture
def send(local):
    """Start a sender with these settings."""
    with ExitStack() as senders:

        def send(settings, **timing):
            channels = parse_channels(settings, "channels.toml", INBOX)
            sender = Sender(local, channels, QUICK._replace(**timing))
            sender.start()
            senders.callback(sender.stop)
            return sender

        yield send


@pytest.fixture
def endpoint(stack, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    return stack.enter_context(Endpoint())


@pytest.fixture
def slack(stack, monkeypatch):
    slack = stack.enter_context(ScriptedSlack())
    for name, value in slack.environment.items():
        monkeypatch.setenv(name, value)
    return slack


@pytest.fixture
def hold(gate, transfer):
    """Have a transfer held, and give its request."""
    return lambda amount=5000, to="bob", **options: (
        gate.run("transfer", {"amount": amount, "to": to}, **options).request
    )


@pytest.fixture
def settings_file(tmp_path):
    """Where Sayso looks when no file is named."""
    path = tmp_path / "config/sayso/channels.toml"
    path.parent.mkdir(parents=True)
    return path
