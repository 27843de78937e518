"""One file for each algorithm, and the registry that lists them."""
