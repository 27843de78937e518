"""Heavy work: commands, the processes that run them, and whose turn it is."""
