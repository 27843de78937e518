"""From bytes or JSON to a table, and from its cells to typed columns."""
