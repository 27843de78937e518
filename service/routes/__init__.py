"""Each route decodes a request, calls one operation, and answers."""
