"""The HTTP server, and all use of uvicorn."""
