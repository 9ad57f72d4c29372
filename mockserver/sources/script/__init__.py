"""The source that plays scenarios."""
