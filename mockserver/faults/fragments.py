"""Streams that are legal, and cut in awkward places."""

from __future__ import annotations

import re
from dataclasses import replace

from tooldrill.mockserver.model import Reply, Request, Wire

from .fault import CannotApply, Fault, changed


def _split_utf8(request: Request, reply: Reply, wire: Wire) -> Wire:
    pieces = re.split(rb"(?<=[\xc2-\xf4])", b"".join(wire.frames), maxsplit=8)
    if len(pieces) == 1:
        raise CannotApply("the reply is all ASCII")
    return replace(wire, chunks=pieces, pace=0.002)


TABLE = [
    Fault(
        "tiny_chunks",
        "Each fragment is one character, so equal ones follow each other.",
        "harmless",
        "stream",
        True,
        needs_calls=0,
        reply=changed(cuts=[1]),
    ),
    Fault(
        "split_utf8",
        "A character is split between two reads.",
        "harmless",
        "stream",
        True,
        needs_calls=0,
        wire=_split_utf8,
        on_answer=True,
    ),
]
