"""Plumbing that knows nothing of conversations."""
