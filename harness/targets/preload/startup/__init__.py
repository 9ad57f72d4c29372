"""The folder that a guarded app has on its PYTHONPATH."""
