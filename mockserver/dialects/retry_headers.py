"""The headers that tell a client how long to wait before it tries again."""

from __future__ import annotations

from tooldrill.mockserver.model import ApiError


def of(error: ApiError) -> dict[str, str]:
    """Return them for an error that may pass. Unless it names a wait, they slow no drill."""
    if error.wait:
        return {"retry-after": f"{error.wait:g}"}
    # The official SDKs read `retry-after-ms` first. With 0 there, they would back off as usual.
    headers = {"retry-after-ms": "1"}
    if error.status == 429:
        headers["retry-after"] = "0"
    return headers
