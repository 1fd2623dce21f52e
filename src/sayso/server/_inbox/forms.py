"""Which requests can be approved together with others."""

from sayso._core.model.call import Request


def bulk_obstacle(request: Request) -> str | None:
    """Why a request can't be approved together with others."""
    if request.payload_schema is not None:
        return "it asks for an answer of your own, so approve it on its card"
    return None
