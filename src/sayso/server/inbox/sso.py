"""Signing in through the OpenID Connect provider."""

from fastapi import APIRouter

router = APIRouter()
