"""A person's own page."""

from fastapi import APIRouter

router = APIRouter()
