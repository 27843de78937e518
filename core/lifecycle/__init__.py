"""Life after the first fit: refits that keep their ids, updates, drift and comparison."""
