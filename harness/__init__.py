"""Runs an app against the mock server and judges its loop."""
