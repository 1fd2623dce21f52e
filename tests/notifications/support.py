import base64
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from sayso._notifications.base import Timing
from sayso._notifications.status import statuses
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


def select(local, sql):
    with local.database.store.read() as reading:
        return reading.select(sql)


def status(local, name):
    with local.database.store.read() as reading:
        return next(each for each in statuses(reading) if each.name == name)


def drained(local):
    """Wait until all that has happened so far is sent, dropped or given up."""
    owed = "SELECT 1 FROM outbox UNION ALL SELECT 1 FROM notices WHERE state = 'waiting'"
    eventually(lambda: not select(local, owed))


def certificate(folder):
    """A file with a key and a self-signed certificate for 127.0.0.1."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
        )
        .sign(key, SHA256())
    )
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (path := folder / "test.pem").write_bytes(private + signed.public_bytes(Encoding.PEM))
    return path
