"""A client for Covey."""
