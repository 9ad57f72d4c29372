"""Server-sent events."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any, NamedTuple

from . import values

DONE = b"data: [DONE]\n\n"
BOM = b"\xef\xbb\xbf"
_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:data|event|id|retry|):")
_DATA = re.compile(rb"((?:\xef\xbb\xbf)?data: ?)([^\r\n]*)")
_DONE_LINE = re.compile(rb"data: ?\[DONE\] *(?:[\r\n]|$)")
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


class Frame(NamedTuple):
    """One event as it was sent: its lines with their ends, and the blank one after them."""

    lines: list[bytes]

    @property
    def data(self) -> bytes | None:
        found = [match[2] for line in self.lines if (match := _DATA.match(line))]
        return b"\n".join(found) if found else None

    def with_data(self, data: bytes) -> Frame:
        first = next(at for at, line in enumerate(self.lines) if is_data(line))
        old = _DATA.match(self.lines[first])
        assert old is not None
        ending = self.lines[first][old.end() :]
        written = old[1] + data.replace(b"\n", (ending or b"\n") + b"data: ") + ending
        rest = [line for line in self.lines[first:] if not is_data(line)]
        return Frame([*self.lines[:first], written, *rest])


def is_stream(body: bytes) -> bool:
    """Say whether a body is an event stream. Cassettes often have the wrong content type."""
    return bool(_START.match(body))


def is_done(body: bytes) -> bool:
    """Say whether a stream has the event `DONE`, and not merely that word in a text."""
    return bool(_DONE_LINE.search(body))


def is_data(line: bytes) -> bool:
    return bool(_DATA.match(line))


def frames(body: bytes) -> Iterator[Frame]:
    """Split a stream into its events, keeping every byte."""
    lines: list[bytes] = []
    for line in body.splitlines(keepends=True):  # as bytes, it splits only where the standard does
        # Some servers leave out the blank line, so data that is whole ends its event too.
        if lines and line.startswith(b"data:") and _is_whole(lines[-1]):
            yield Frame(lines)
            lines = []
        lines.append(line)
        if line in (b"\n", b"\r\n", b"\r"):
            yield Frame(lines)
            lines = []
    if lines:
        yield Frame(lines)


def _is_whole(line: bytes) -> bool:
    return line.startswith((b"data: {", b"data:{")) and bool(values.loaded(line[5:]))


def events(body: bytes) -> Iterator[dict[str, Any]]:
    """Yield the JSON objects in a stream."""
    for frame in frames(body):
        if (data := frame.data) and (event := values.loaded(data)):
            yield event
