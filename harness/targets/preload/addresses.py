"""Hosts and ports, in a form that can be compared."""

from __future__ import annotations

from urllib.parse import urlsplit

LOCAL = "127.0.0.1"
_ALSO_LOCAL = ("localhost", "::1", "0.0.0.0", "::", "::ffff:127.0.0.1")


def normal(host: str, port: int) -> tuple[str, int]:
    """Spell a host in one way, so that `localhost` and `127.0.0.1` are the same."""
    host = host.lower().rstrip(".")
    return LOCAL if host in _ALSO_LOCAL else host, port


def address_of(url: str) -> tuple[str, int]:
    """Return a URL's host and port. The host is empty if the text is not a URL."""
    try:
        parts = urlsplit(url.strip())
        return normal(parts.hostname or "", parts.port or (80 if parts.scheme == "http" else 443))
    except ValueError:
        return "", 0
