"""What each cluster is, in the terms of the table that it came from."""
