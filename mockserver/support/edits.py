"""Replacing parts of a text, also where the text comes in fragments."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Edit(NamedTuple):
    start: int
    end: int
    text: str  # what takes that place


def merged(edits: Iterable[Edit]) -> list[Edit]:
    """Sort the edits. Where several overlap, the first is extended to cover them all."""
    result: list[Edit] = []
    for edit in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
        if result and edit.start < result[-1].end:
            result[-1] = result[-1]._replace(end=max(edit.end, result[-1].end))
        else:
            result.append(edit)
    return result


def applied(text: str, edits: Sequence[Edit]) -> str:
    return across([text], edits)[0] if edits else text


def across(pieces: Sequence[str], edits: Sequence[Edit]) -> list[str]:
    """Apply a whole text's edits to its fragments, each in the fragment where it starts."""
    whole, waiting = "".join(pieces), list(reversed(edits))
    edited, at, end = [], 0, 0
    for piece in pieces:
        end += len(piece)
        kept = []
        while waiting and waiting[-1].start < end:
            edit = waiting.pop()
            kept += [whole[at : edit.start], edit.text]
            at = edit.end
        edited.append("".join(kept) + whole[at:end])
        at = max(at, end)
    return edited
