"""Which conversation a request belongs to, and what it adds to it."""
