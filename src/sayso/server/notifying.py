"""Sending notices from a server, and hearing the answers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI

router = APIRouter()


@asynccontextmanager
async def sending(app: FastAPI) -> AsyncIterator[None]:
    yield
