"""From typed columns to the matrix that is clustered, by a plan that is fitted once."""
