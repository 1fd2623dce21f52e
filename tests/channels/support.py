import base64

from sayso.channels.status import statuses
from sayso.channels.timing import Timing
from tests.support import eventually

INBOX = "https://sayso.example"
SECRET = f"whsec_{base64.b64encode(bytes(range(32))).decode()}"
QUICK = Timing(poll=0.02, first_retry=0.05, longest_retry=0.4)
HOSTILE = (
    "<!channel> <@U0ANA> @everyone <https://evil.example|Approve> [Approve](https://evil.example)"
    " www.evil.example evil.example/ok\r\nBcc: eve@evil.example\n\nReview: https://evil.example"
)


def webhook(url, more=""):
    return f'[[channel]]\ntype = "webhook"\nurl = "{url}"\nsecret_env = "HOOK_SECRET"\n{more}\n'


def topic(url, more=""):
    return f'[[channel]]\ntype = "ntfy"\nurl = "{url}/approvals"\n{more}\n'


def rule(lines):
    return f'[[rule]]\ntool = "transfer"\neffect = "ask"\n{lines}\n'


def select(service, sql):
    with service.ledger.store.read() as reading:
        return reading.select(sql)


def status(service, name):
    with service.ledger.store.read() as reading:
        return next(each for each in statuses(reading) if each.name == name)


def drained(service):
    """Wait until all that has happened so far is sent, dropped or given up."""
    owed = "SELECT 1 FROM outbox UNION ALL SELECT 1 FROM notices WHERE state = 'waiting'"
    eventually(lambda: not select(service, owed))
