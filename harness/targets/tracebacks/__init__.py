"""Exceptions in one form, whether they were caught here or printed by another process."""
