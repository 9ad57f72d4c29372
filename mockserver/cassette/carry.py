"""Carrying ignored values forward: where a result has a fresh id, the next call must use it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from tooldrill.mockserver.model import Request
from tooldrill.mockserver.support import secret_labels, values
from tooldrill.mockserver.support.edits import Edit, applied, merged
from tooldrill.mockserver.support.redact import MARK

from . import bodies
from .comparing import TOKEN, is_distinctive, is_value
from .envelope import Envelope
from .index import Found

# A recorded value, and the live one. A short value counts only under the key that it had.
Swaps = dict[tuple[str, str], str]
_KEY_BEFORE = re.compile(r'"([^"]+)": "?$')
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,99})(\.\d+)?")


def swaps(found: Found, ignore: Sequence[re.Pattern[str]]) -> Swaps:
    """Pair the recorded values that are ignored with the live ones.

    Unchanged values are included, since they override the swaps from an earlier request.
    """
    result: Swaps = {}
    for recorded, live in zip(found.recorded.spelt, found.live.spelt, strict=True):
        for pattern in ignore:
            olds, news = list(pattern.finditer(recorded)), list(pattern.finditer(live))
            for old, new in zip(olds, news, strict=True) if len(olds) == len(news) else ():
                result.update(_swaps_in(old, new[0]))
    return result


def _swaps_in(old: re.Match[str], new: str) -> Iterator[tuple[tuple[str, str], str]]:
    if MARK in old[0] or MARK in new:
        return
    pairs = [(old[0], new, old.start())] if old[0] != old.string else []
    before, after = list(TOKEN.finditer(old[0])), TOKEN.findall(new)
    if len(before) == len(after):  # the pattern may hold a key too, which the next call lacks
        tokens = zip(before, after, strict=True)
        pairs += [(t[0], live, old.start() + t.start()) for t, live in tokens if is_value(t)]
    for recorded, live, start in pairs:
        if is_distinctive(recorded):
            yield ("", recorded), live
        elif recorded and (key := _KEY_BEFORE.search(old.string, max(0, start - 80), start)):
            yield (key[1], recorded), live


def carried(found: Found, known: Swaps) -> bytes:
    """Return the recorded reply, with the live values in place of the recorded ones."""
    changed = {old: new for old, new in known.items() if old[1] != new}
    reply, envelope = found.interaction.response, Envelope(found.interaction)
    if not changed:
        return reply
    return bodies.edited(reply, _Carrier(changed), envelope.in_reply, envelope.kind_of_reply)


def token_in(request: Request) -> Swaps:
    """Return the swap that puts a tool's token back, if the results so far hold just one.

    A model passes such a token on, as from a tool that logs in to the next one.
    """
    results = (message.text for message in request.messages if message.role == "tool")
    found = {text[start:end] for text in results for start, end in secret_labels.labelled(text)}
    if len(found) != 1 or re.search(r'["\\\n]', secret := next(iter(found))):
        return {}  # of several we might pick the wrong one, and a quote would break the arguments
    return {("", MARK): secret}


class _Carrier:
    hides = False

    def __init__(self, changed: Swaps) -> None:
        self._changed = changed

    def edits(self, text: str) -> list[Edit]:
        return merged(
            Edit(*found.span(1), new)
            for (key, old), new in self._changed.items()
            if old in text
            for found in re.finditer(_place_of(key, old), text)
        )

    def scalar(self, key: str, value: Any, *, fixed: bool) -> Any:
        if fixed:
            return value
        text = value if isinstance(value, str) else repr(value)
        new = self._changed.get((key, text)) or self._changed.get(("", text))
        if not isinstance(value, str):
            return values.read(new) if new and _NUMBER.fullmatch(new) else value
        return new or applied(value, self.edits(value))

    def binary(self, data: bytes) -> bytes:
        return data


def _place_of(key: str, value: str) -> str:
    """Return a pattern that finds the value where it is not part of a longer word."""
    if key:
        return rf'"{re.escape(key)}":\s*"?({re.escape(value)})(?=["\s,}}])'
    start = r"(?:(?<![A-Za-z0-9])|(?<=\\[nt]))" * value[0].isalnum()
    return rf"{start}({re.escape(value)})" + "(?![A-Za-z0-9])" * value[-1].isalnum()
