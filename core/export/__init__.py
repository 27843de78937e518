"""A model for systems that have no Covey: as a SQL query, or as an ONNX graph."""
