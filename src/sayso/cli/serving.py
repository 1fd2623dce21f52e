"""serve."""

import sys
from argparse import Namespace
from urllib.parse import urlsplit

from .._service.protocol import Service
from .._settings import os_user
from ..server import create_app
from ..server.running import address_of, listen, run
from .output import paint
from .tokens import sign_in_link


def serve(options: Namespace) -> None:
    app = create_app(
        options.url,
        policy=options.policy,
        public_url=options.public_url,
        allowed_hosts=options.allow_host,
        max_pending=options.max_pending,
    )
    with listen(options.host, options.port) as listener:
        url, is_reachable = address_of(listener)
        print(f"Sayso is listening on {url}")
        if options.public_url:
            url = options.public_url
            is_reachable = urlsplit(url).hostname not in ("localhost", "127.0.0.1", "::1")
        _invite(app.state.site.service, url, is_reachable=is_reachable)
        run(app, listener)


def _invite(service: Service, url: str, *, is_reachable: bool) -> None:
    def link() -> str:
        return sign_in_link(url, service.create_token(os_user(), "admin", None, "link"))

    print(f"\nSign in as {os_user()}, once, within 15 minutes:\n  {paint(link(), 'cyan')}")
    if is_reachable:
        import segno

        print("\nOr from your phone:")
        segno.make(link(), error="l").terminal(compact=sys.stdout.encoding.lower() == "utf-8")
        if url.startswith("http://"):
            print(
                paint("This is plain HTTP. Outside a network you trust, use a TLS proxy.", "yellow")
            )
    print("\nAnother link:     sayso token link NAME")
    print("An agent's token: sayso token create NAME --role agent", flush=True)
