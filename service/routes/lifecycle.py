"""Life after the first fit: update, drift and compare."""

from fastapi import APIRouter

router = APIRouter(tags=["Lifecycle"])
