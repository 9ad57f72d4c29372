"""Watching and stubbing an app's tools."""
