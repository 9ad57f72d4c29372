"""Anthropic's Messages API. Only `declared.py` is imported before its first request."""
