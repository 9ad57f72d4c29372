"""When two requests count as the same: less their secrets, and less what the user excuses."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from tooldrill.mockserver.model import Incoming, Request
from tooldrill.mockserver.support.redact import MARK, Redactor

from . import matching
from .matching import Line

IGNORED = "[IGNORED]"
TOKEN = re.compile(r"[A-Za-z0-9_]+(?:[-.:@+][A-Za-z0-9_]+)*")  # an id, a date, a number
Key = tuple[str, ...]
_QUOTED_MARK = re.compile(rf'\\*"{re.escape(MARK)}\\*"')
_TELLING_CHARS = 4  # a shorter value may be the same by chance
_CACHED_LINES = 4096


class Meaning(NamedTuple):
    key: Key
    tools: frozenset[str]  # the lines that extra tools may add to
    spelt: list[str]  # the key's lines before anything was ignored


class Comparer:
    def __init__(
        self,
        redactor: Redactor,
        ignore: Iterable[str] = (),
        loose: Sequence[str] = (),
        *,
        echoes: bool = False,
    ) -> None:
        """With `echoes`, a value that is ignored is ignored also where it comes back later."""
        self.redactor, self.loose, self._echoes = redactor, loose, echoes
        self.ignore = list(map(re.compile, ignore))
        # A conversation sends the same lines again and again.
        self._both_forms = lru_cache(_CACHED_LINES)(self._forms)

    def wider(self, loose: Sequence[str] = (), ignore: Iterable[str] = ()) -> Comparer:
        patterns = [*(pattern.pattern for pattern in self.ignore), *ignore]
        return Comparer(self.redactor, patterns, loose, echoes=True)

    def meaning(self, incoming: Incoming, request: Request | None = None) -> Meaning:
        return self.of_lines(matching.lines(incoming, request, self.loose))

    def of_lines(self, lines: Iterable[Line]) -> Meaning:
        key, tools, spelt = [], [], []
        excused: set[str] = set()
        for line in lines:
            whole, masked = self._both_forms(line)
            if self._echoes and excused and line.kind == "echo":
                masked = _without(excused, masked)
            if self._echoes and masked != whole:
                excused.update(self._values_in(whole))
            if line.kind == "tool" and "extra_tools" in self.loose:
                tools += [masked] * (masked != IGNORED)
            elif masked != IGNORED:  # a line that is ignored whole may as well be missing
                key.append(masked)
                spelt.append(whole)
        return Meaning(tuple(key), frozenset(tools), spelt)

    def _forms(self, line: Line) -> tuple[str, str]:
        whole = masked = line.label + unquoted(self.redactor.text(line.text))
        for pattern in self.ignore:
            masked = pattern.sub(lambda found: IGNORED if found[0] else "", masked)
        return whole, masked

    def _values_in(self, line: str) -> list[str]:
        matches = (found[0] for pattern in self.ignore for found in pattern.finditer(line))
        return [
            token[0]
            for match in matches
            for token in TOKEN.finditer(match)
            if is_value(token) and is_telling(token[0])
        ]


def _without(excused: set[str], line: str) -> str:
    return TOKEN.sub(lambda token: IGNORED if token[0] in excused else token[0], line)


def is_value(token: re.Match[str]) -> bool:
    """Whether a word of an ignored text is data, such as an id, and no word of a sentence."""
    start, end = token.span()
    before, after = token.string[max(0, start - 2) : start], token.string[end : end + 1]
    alone = not before or before.endswith(('"', "/", "=", ": "))
    return bool(re.search(r"\d", token[0])) or (alone and after in ("", '"', "/"))


def is_telling(value: str) -> bool:
    return len(value) >= _TELLING_CHARS


def unquoted(text: str) -> str:
    """A number that was redacted has become a string, and must still stand for a number."""
    return _QUOTED_MARK.sub(MARK, text) if MARK in text else text


def fits(recorded: str, live: str) -> bool:
    """Whether a text is the recorded one, with anything in place of its secrets."""
    first, *rest = recorded.split(MARK)
    if not rest:
        return recorded == live
    at, end = len(first), len(live) - len(rest[-1])
    if at > end or not live.startswith(first) or not live.endswith(rest[-1]):
        return False
    for part in rest[:-1]:
        if (at := live.find(part, at, end)) < 0:
            return False
        at += len(part)
    return True
