"""A topic on an ntfy server."""

import re

import msgspec

from sayso._notifications.base import Channel, Notice
from sayso._notifications.section import FOR_PEOPLE, Section
from sayso._notifications.wording import how_to_answer, words_of
from sayso._system.text import cut_to_bytes

from .http import Poster

_LONGEST = 3500  # bytes; from 4,096 on, ntfy turns a message into an attachment


class Ntfy(Channel):
    KEYS = ("url", "url_env", "token_env", "priority", *FOR_PEOPLE)

    def __init__(self, section: Section) -> None:
        super().__init__(section)
        if not (url := section.url("url")):
            raise section.missing("url", "https://ntfy.sh/TOPIC")
        found = re.fullmatch(r"(https?://[^?#]+/)([\w-]{1,64})/?", url)
        if not found:
            raise section.error("url", "url must end in the topic, like https://ntfy.sh/TOPIC.")
        self._server, self._topic = found.groups()
        self._priority = section.number("priority", default=4, most=5)
        token = section.token("token")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._poster = Poster(public_only=bool(self.tenant))

    def send(self, notice: Notice) -> None:
        words, link = words_of(notice, is_private=self.is_private), self.link(notice.requests)
        text = "\n".join([*words.lines, *([] if link else how_to_answer(notice, None))])
        # Publish as JSON, so that no untrusted text goes into a header.
        message = {
            "topic": self._topic,
            "title": words.title,
            "message": cut_to_bytes(text, _LONGEST),
            "priority": self._priority,
            **({"click": link} if link else {}),
        }
        self._poster.post(self._server, msgspec.json.encode(message), self._headers)

    def close(self) -> None:
        self._poster.close()
