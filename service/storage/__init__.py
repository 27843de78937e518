"""The catalog, in SQL, and the artifacts that it lists."""
