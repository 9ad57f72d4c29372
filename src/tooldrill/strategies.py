"""Hypothesis strategies for tool arguments and whole conversations."""

from tooldrill.harness.audit.strategies import arguments, conversations, malformed_arguments

__all__ = ["arguments", "conversations", "malformed_arguments"]
