"""The Open Inference Protocol's REST calls."""

from fastapi import APIRouter

router = APIRouter(tags=["Open Inference Protocol"])
