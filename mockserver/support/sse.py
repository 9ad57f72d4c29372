"""Server-sent events."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any

from . import values

DONE = b"data: [DONE]\n\n"
_LINE_END = re.compile(rb"\r\n|\r|\n")  # not splitlines(), which also splits inside text
_PIECE = 8  # characters in a fragment
_PIECES = 200  # at most, so that a long text costs no more than its bytes


def pieces(text: str, cuts: Sequence[int]) -> list[str]:
    """Split a text into the fragments of a stream."""
    if not cuts:
        size = max(_PIECE, len(text) // _PIECES)
        return [text[at : at + size] for at in range(0, len(text), size)]
    parts, at, sizes = [], 0, cycle(cuts)
    while at < len(text):
        parts.append(text[at : (at := at + next(sizes))])
    return parts


def is_stream(body: bytes) -> bool:
    """Cassettes often have the wrong content type, so only the bytes can tell."""
    return body.lstrip().startswith((b"data:", b"event:", b":", b"id:"))


def events(body: bytes) -> Iterator[dict[str, Any]]:
    """The JSON objects in a stream."""
    for line in _LINE_END.split(body):
        if line.startswith(b"data:") and (event := values.loaded(line[5:])):
            yield event
