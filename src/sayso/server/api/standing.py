"""Grants and the stop switch."""

from fastapi import APIRouter

router = APIRouter()
