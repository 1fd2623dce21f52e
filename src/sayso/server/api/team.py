"""People, their groups and their credentials."""

from fastapi import APIRouter

router = APIRouter()
