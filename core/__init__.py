"""Clustering, with no knowledge of HTTP, storage or settings."""
