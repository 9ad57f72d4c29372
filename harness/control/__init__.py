"""A server that stands alone, and the routes that control it."""
