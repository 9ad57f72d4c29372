"""What answers a request: a script, a replay or a recording."""
