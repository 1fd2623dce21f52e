"""The pages for grants and the stop switch."""

from fastapi import APIRouter

router = APIRouter()
