"""How good a clustering is, and how many clusters to ask for."""
