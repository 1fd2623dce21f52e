"""Notices in the inbox."""

from fastapi import APIRouter

router = APIRouter()
