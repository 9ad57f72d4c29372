"""Plays the model over HTTP. Knows nothing of pytest or of verdicts."""
