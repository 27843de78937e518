"""Exporting and importing models."""

from fastapi import APIRouter

router = APIRouter(tags=["Models"])
