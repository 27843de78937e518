"""One function for each use case. They block, and know nothing of HTTP."""
