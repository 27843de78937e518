"""What each cluster is: profiles, charts and the report."""

from fastapi import APIRouter

router = APIRouter(tags=["Segments"])
