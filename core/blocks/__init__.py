"""Tables larger than memory: each step is a map over blocks of rows, and a merge in their order."""
