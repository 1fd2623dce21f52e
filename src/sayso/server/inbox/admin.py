"""The admin's page: people, groups and tokens."""

from fastapi import APIRouter

router = APIRouter()
