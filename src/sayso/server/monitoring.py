"""What an operator watches: metrics, readiness and logs."""

from fastapi import FastAPI


def install(app: FastAPI) -> None:
    """Called last, so that its middleware is outermost."""
