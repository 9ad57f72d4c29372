"""Deciding whether two requests are the same, apart from secrets and what the user ignores."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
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
_DISTINCTIVE_CHARS = 4  # a shorter value may be the same by chance
_CACHED_LINES = 4096
# Printable ASCII, less spaces and what delimits JSON. It has quotes where it is a whole string.
_SECRET = re.compile(r'(?:\\*")?(?:Bearer )?[!#-z|~]*"?')
_PLACES = 8


class Meaning(NamedTuple):
    key: Key
    tools: frozenset[str]  # the lines that extra tools may add to
    spelt: list[str]  # the key's lines before anything was ignored
    sources: dict[str, Line]  # for those of its lines that had line breaks


class Comparer:
    def __init__(
        self,
        redactor: Redactor,
        ignore: Iterable[str] = (),
        loose: Sequence[str] = (),
        *,
        echoes: bool = False,
        any_words: bool = False,
    ) -> None:
        """With `echoes`, a value that is ignored is ignored also where it comes back later.

        With `any_words`, a redacted value stands for any text, and not only for one word.
        """
        self.any_words = any_words
        self.redactor, self.loose, self._echoes = redactor, loose, echoes
        self.ignore = list(map(re.compile, ignore))
        # A conversation sends the same lines again and again.
        self._both_forms = lru_cache(_CACHED_LINES)(self._forms)

    def fits(self, recorded: str, live: str) -> bool:
        return fits(recorded, live, any_words=self.any_words)

    def is_same(self, recorded: Meaning, live: Meaning) -> bool:
        return self.same_lines(recorded.key, live.key) and self.offers(recorded.tools, live.tools)

    def same_lines(self, recorded: Key, live: Key) -> bool:
        return len(recorded) == len(live) and all(map(self.fits, recorded, live))

    def offers(self, recorded: frozenset[str], live: frozenset[str]) -> bool:
        """Say whether each recorded tool is among the live ones."""
        return all(any(self.fits(tool, other) for other in live) for tool in recorded - live)

    def afresh(self) -> Comparer:
        """Return an equal comparer with an empty cache, for use when more secrets are known."""
        patterns = [pattern.pattern for pattern in self.ignore]
        return Comparer(
            self.redactor, patterns, self.loose, echoes=self._echoes, any_words=self.any_words
        )

    def wider(self, loose: Sequence[str] = (), ignore: Iterable[str] = ()) -> Comparer:
        patterns = [*(pattern.pattern for pattern in self.ignore), *ignore]
        return Comparer(self.redactor, patterns, loose, echoes=True, any_words=self.any_words)

    def meaning(self, incoming: Incoming, request: Request | None = None) -> Meaning:
        return self.of_lines(matching.lines(incoming, request, self.loose))

    def of_lines(self, lines: Iterable[Line]) -> Meaning:
        key, tools, spelt = [], [], []
        sources: dict[str, Line] = {}
        ignored: set[str] = set()
        for line in lines:
            whole, masked = self._both_forms(line)
            if self._echoes and ignored and line.kind == "echo":
                masked = _without(ignored, masked)
            if self._echoes and masked != whole:
                ignored.update(self._values_in(whole))
            if line.source:
                sources[masked] = line
            if line.kind == "tool" and "extra_tools" in self.loose:
                tools += [masked] * (masked != IGNORED)
            elif masked != IGNORED:  # a line that is ignored whole may as well be missing
                key.append(masked)
                spelt.append(whole)
        return Meaning(tuple(key), frozenset(tools), spelt, sources)

    def with_breaks(self, text: str | None, meaning: Meaning) -> str | None:
        """Restore the line breaks in one of a meaning's lines, unless a pattern spans them."""
        if (line := meaning.sources.get(text or "")) is None:
            return text
        first, *rest = [*filter(None, map(matching.written, line.source.splitlines()))] or [""]
        parts = [Line(line.label, first), *(Line("", each) for each in rest)]
        broken = "\n".join(self._forms(part)[1] for part in parts)
        return broken if broken.replace("\n", " ") == text else text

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
            if is_value(token) and is_distinctive(token[0])
        ]


def _without(ignored: set[str], line: str) -> str:
    return TOKEN.sub(lambda token: IGNORED if token[0] in ignored else token[0], line)


def is_value(token: re.Match[str]) -> bool:
    """Say whether a word in an ignored text is data, such as an id, rather than prose."""
    start, end = token.span()
    before, after = token.string[max(0, start - 2) : start], token.string[end : end + 1]
    alone = not before or before.endswith(('"', "/", "=", ": "))
    return bool(re.search(r"\d", token[0])) or (alone and after in ("", '"', "/"))


def is_distinctive(value: str) -> bool:
    return len(value) >= _DISTINCTIVE_CHARS


def unquoted(text: str) -> str:
    """Remove the quotes around a redacted value, which may have been a number."""
    return _QUOTED_MARK.sub(MARK, text) if MARK in text else text


def fits(recorded: str, live: str, *, any_words: bool = False) -> bool:
    """Say whether a text is the recorded one, with one word or none in place of each secret.

    A secret has no spaces, but a user's pattern may match `any_words`, such as a name.
    """
    first, *rest = recorded.split(MARK)
    if not rest:
        return recorded == live
    if not live.startswith(first) or not live.endswith(rest[-1]):
        return False
    starts = [len(first)]  # where the next secret may begin
    for part in rest[:-1]:
        ends = (at for start in starts for at in _places(part, live, start, any_words))
        starts = [at + len(part) for at in sorted(set(ends))[:_PLACES]]
    end = len(live) - len(rest[-1])
    return any(start <= end <= _reach(live, start, any_words) for start in starts)


def _reach(live: str, start: int, any_words: bool) -> int:
    """Return the furthest place at which a secret that begins at `start` can end."""
    secret = _SECRET.match(live, start)
    return len(live) if any_words or not secret else secret.end()


def _places(part: str, live: str, start: int, any_words: bool) -> Iterator[int]:
    """Find the first few places where `part` may follow a secret that begins at `start`."""
    limit = _reach(live, start, any_words) + len(part)
    for _ in range(_PLACES):
        if (at := live.find(part, start, limit)) < 0:
            return
        yield at
        start = at + 1
