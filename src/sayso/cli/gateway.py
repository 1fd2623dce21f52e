"""mcp."""

import asyncio
from argparse import Namespace
from contextlib import closing

from .._gate.session import Scope, Session
from ..mcp.stdio import serve


def mcp(options: Namespace) -> int:
    scope = Scope().narrowed(options.user, options.chat)
    with closing(
        Session(options.url, policy=options.policy, agent=options.agent, token=options.token)
    ) as session:
        return asyncio.run(
            serve(
                session,
                options.command,
                name=options.name,
                scope=scope,
                secret=tuple(sorted(set(options.secret))),
                wait=options.wait,
            )
        )
