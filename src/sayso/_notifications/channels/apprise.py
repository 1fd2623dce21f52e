"""A channel for any service that Apprise supports."""

from sayso._notifications.base import Channel, Notice, Undelivered
from sayso._notifications.section import FOR_PEOPLE, Section
from sayso._notifications.wording import how_to_answer, words_of


class Apprise(Channel):
    KEYS = ("url_env", *FOR_PEOPLE)

    def __init__(self, section: Section) -> None:
        super().__init__(section)
        try:
            import apprise
        except ImportError:
            problem = "this channel needs Sayso's apprise extra, as in: pip install '.[apprise]'"
            raise section.error("type", problem) from None
        if not (url := section.secret("url")):
            raise section.missing("url_env", "APPRISE_URL")
        self._service = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
        # Allow only one URL. With several, a retry for one would repeat the notice on the others.
        if not self._service.add(url) or len(self._service) != 1:
            problem = "the variable must hold one URL that Apprise knows, like tgram://TOKEN/CHAT."
            raise section.error("url", problem)

    def send(self, notice: Notice) -> None:
        words = words_of(notice, is_private=self.is_private)
        body = "\n".join([*words.lines, *how_to_answer(notice, self.link(notice.requests))])
        if not self._service.notify(title=words.title, body=body, body_format="text"):
            raise Undelivered("Apprise could not send it. For the cause, run: apprise -vv -b x URL")
