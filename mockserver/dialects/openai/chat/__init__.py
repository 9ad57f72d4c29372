"""Chat completions, with `tools` or with legacy `functions`."""
