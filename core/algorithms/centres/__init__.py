"""The k-means engine, shared by every algorithm that ends in centres."""
