"""Mail by SMTP, in plain text."""

import re
import smtplib
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, parseaddr

from msgspec.structs import replace

from sayso._notifications.base import TIMEOUT, Channel, Notice, Undelivered
from sayso._notifications.section import FOR_PEOPLE, Section
from sayso._notifications.wording import exact, how_to_answer, unlinked, words_of

_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]+@[A-Za-z0-9.-]+", re.ASCII)
_LISTED = 20


class Mail(Channel):
    KEYS = (
        *("host", "port", "security", "username", "password_env", "from", "to", "direct"),
        *FOR_PEOPLE,
    )

    def __init__(self, section: Section) -> None:
        super().__init__(section)
        host = section.text("host")
        if not host or not re.fullmatch(r"[\w.-]+|[\da-f:]*::[\da-f:]*", host):
            raise section.missing("host", "smtp.example.com")
        self._host = host
        port = section.number("port", default=587)
        self._security = section.text("security") or ("tls" if port == 465 else "starttls")
        if self._security not in _PORTS:
            raise section.error("security", 'security must be "starttls", "tls" or "none".')
        self._port = section.number("port", default=_PORTS[self._security])
        self._username, self._password = section.text("username"), section.secret("password")
        if bool(self._username) != bool(self._password):
            raise section.error("username", "give both username and password_env, or neither.")
        if self._password and self._security == "none":
            problem = 'security = "none" would send the password in the clear. Remove the line.'
            raise section.error("security", problem)
        name, self._sender = parseaddr(section.text("from") or "")
        if not _ADDRESS.fullmatch(self._sender):
            raise section.missing("from", "sayso@example.com")
        self._from = Address(name or "Sayso", *self._sender.split("@"))
        self._to = section.names("to")
        for address in self._to:
            if not _ADDRESS.fullmatch(address):
                raise section.error("to", f"{address!r} is not an address like ana@example.com.")
        is_direct = section.flag("direct", default=not self._to)
        if not (is_direct or self._to):
            raise section.missing("to", "approvals@example.com")
        self.route = replace(
            self.route, is_shared=bool(self._to), personal="email" if is_direct else None
        )

    def send(self, notice: Notice) -> None:
        to = (notice.address,) if notice.address else self._to
        if not all(map(_ADDRESS.fullmatch, to)):
            raise Undelivered("The person's mail address is not a plain one.", fault="notice")
        with self._connection() as server:
            refused = server.send_message(self._message(notice, to), self._sender, to)
        if refused:  # don't retry, as the other recipients already have it
            problem = f"The mail server took it for the others, but refused {', '.join(refused)}."
            raise Undelivered(problem, fault="notice")

    def check(self) -> None:
        with self._connection() as server:
            server.noop()

    def _message(self, notice: Notice, to: tuple[str, ...]) -> EmailMessage:
        words, domain = words_of(notice, is_private=self.is_private), self._from.domain
        message = EmailMessage(SMTP)
        message["From"], message["To"] = self._from, ", ".join(to)
        # Break up any encoded word, which Python would decode along with its line breaks.
        message["Subject"] = words.title.replace("=?", "= ?")
        message["Date"] = formatdate(usegmt=True)
        message["Message-ID"] = f"<{notice.id}@{domain}>"
        message["Auto-Submitted"] = "auto-generated"
        parts = [how_to_answer(notice, self.link(notice.requests)), words.lines]
        if len(notice.requests) == 1:
            [request] = notice.requests
            message["References"] = f"<request-{request.id}@{domain}>"  # one thread per request
            lines = [unlinked(f"{name} = {exact(v)}") for name, v in request.arguments.items()]
            if lines and not self.is_private:
                more = [f"and {len(lines) - _LISTED} more"] if len(lines) > _LISTED else []
                parts.append(["Arguments:", *(f"> {line}" for line in lines[:_LISTED]), *more])
        text = "\n\n".join("\n".join(lines) for lines in parts if lines)
        message.set_content(text, cte="quoted-printable")
        return message

    @contextmanager
    def _connection(self) -> Iterator[smtplib.SMTP]:
        try:
            with closing(self._connect()) as server:
                if self._security == "starttls":
                    server.starttls(context=ssl.create_default_context())
                if self._username and self._password:
                    server.login(self._username, self._password)
                yield server
                with suppress(OSError):  # the mail was accepted, so this must not cause a retry
                    server.quit()
        except (OSError, UnicodeError) as error:
            raise _explain(error) from None

    def _connect(self) -> smtplib.SMTP:
        # Give a local host name, or smtplib asks DNS for one, which can be slow.
        place = (self._host, self._port, self._from.domain)
        if self._security == "tls":
            return smtplib.SMTP_SSL(*place, timeout=TIMEOUT, context=ssl.create_default_context())
        return smtplib.SMTP(*place, timeout=TIMEOUT)


def _explain(error: Exception) -> Undelivered:
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        code, text = min(error.recipients.values())
        problem = f"The mail server refused the address: {_reply(code, text)}"
        return Undelivered(problem, fault="notice" if code >= 500 else "recipient")
    if isinstance(error, smtplib.SMTPAuthenticationError | UnicodeError):
        return Undelivered("The mail server did not accept the username and password.")
    if isinstance(error, smtplib.SMTPResponseException):
        is_final = isinstance(error, smtplib.SMTPDataError) and error.smtp_code >= 500
        problem = f"The mail server answered {_reply(error.smtp_code, error.smtp_error)}"
        return Undelivered(problem, fault="notice" if is_final else "channel")
    if isinstance(error, smtplib.SMTPNotSupportedError):
        return Undelivered(f"{error} Check the channel's port and security.")
    return Undelivered(f"The mail server can't be reached: {error}. Check host, port and security.")


def _reply(code: int, text: bytes | str) -> str:
    return f"{code} {text.decode(errors='replace') if isinstance(text, bytes) else text}"[:200]
