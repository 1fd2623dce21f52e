"""The auditor's routes."""

from fastapi import APIRouter

router = APIRouter()
