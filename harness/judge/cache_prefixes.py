"""Comparing two prompts as a provider's cache does: only an unchanged beginning is reused.

Lengths here are in characters, counted from the start of the earlier prompt.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile
from os.path import commonprefix

from tooldrill.mockserver.dialects import tokens
from tooldrill.mockserver.dialects.cacheable import Part, Prompt

_WORD = re.compile(r"\w+(?:[.:+/-]\w+)*")
_CLOCK_OR_ID = re.compile(r".*\d.*|.{16,}")
_MOST_VARYING_WORDS = 12  # with more, it is other data and no clock


class Comparison:
    def __init__(self, earlier: Prompt, later: Prompt) -> None:
        self.earlier, self.later = earlier, later
        pairs = enumerate(zip(earlier.parts, later.parts, strict=False))
        shorter = min(len(earlier.parts), len(later.parts))
        self.equal_parts = next((n for n, (a, b) in pairs if not a.reads_as(b)), shorter)

    @property
    def difference(self) -> tuple[Part, Part] | None:
        """The first parts that differ. There are none if one prompt only continues the other."""
        at = self.equal_parts
        return next(zip(self.earlier.parts[at:], self.later.parts[at:], strict=False), None)

    def equal_tokens(self) -> int:
        """Count the tokens before the first difference."""
        return tokens.in_characters(self._equal_length())

    def reused_tokens(self) -> int:
        """Count the tokens that the later prompt would read from the cache."""
        return self._cached_tokens(self._equal_length())

    def tokens_but_for_slips(self, *, with_history: bool) -> int:
        """Count those that it would read if no clock, id or order of things had changed."""
        old, new = self.earlier.parts, self.later.parts
        at, varying = self.equal_parts, 0
        old_tools, new_tools = _tools(old), _tools(new)
        if at < len(old_tools) and _unordered(old_tools) == _unordered(new_tools):
            at = len(old_tools)
        for before, after in zip(old[at:], new[at:], strict=False):
            if before.reads_as(after):
                if not with_history and not _leads(before):
                    break
            elif not _may_slip(before, after, self.later):
                break
            elif _unordered([before]) != _unordered([after]):
                alike, count = _alike_length(before.text, after.text)
                if (varying := varying + count) > _MOST_VARYING_WORDS:
                    break
                if alike < len(before.text):
                    return self._cached_tokens(_length(old[:at]) + alike)
            at += 1
        return self._cached_tokens(_length(old[:at]))

    def tokens_sent_again(self, *, with_history: bool) -> int:
        """Count the cached tokens whose text is also in the later prompt, in any place."""
        cached = self.earlier.parts[: None if self.earlier.automatic else self._last_mark()]
        sent = {part.text for part in self.later.parts[self.equal_parts :]}
        length = _length(cached[: self.equal_parts])
        for part in cached[self.equal_parts :]:
            if not with_history and not _leads(part):
                break
            if part.text in sent:
                length += len(part.text)
            elif self.difference and part is self.difference[0]:
                length += _unchanged_ends(part.text, self.difference[1].text)
        return tokens.in_characters(length)

    def _equal_length(self) -> int:
        start = commonprefix([part.text for part in self.difference or ()])
        return _length(self.earlier.parts[: self.equal_parts]) + len(start)

    def _last_mark(self) -> int:
        return max(self.earlier.marks, default=0)

    def _cached_tokens(self, length: int) -> int:
        """Count the tokens that the cache holds of this much of the earlier prompt."""
        if not self.earlier.automatic:
            ends = (_length(self.earlier.parts[:mark]) for mark in self.earlier.marks)
            length = max((end for end in ends if end <= length), default=0)
        count = tokens.in_characters(length)
        return count if count >= self.earlier.minimum else 0


def _length(parts: Sequence[Part]) -> int:
    return sum(len(part.text) for part in parts)


def _tools(parts: Sequence[Part]) -> list[Part]:
    return list(takewhile(lambda part: part.section == "tools", parts))  # they come first


def _leads(part: Part) -> bool:
    """Say whether it stands before the model's first reply."""
    return part.section != "history"


def _may_slip(before: Part, after: Part, later: Prompt) -> bool:
    """Say whether a small difference here can be a slip. In a history it may come from trimming."""
    if before.section != after.section:
        return False
    return before.section in ("tools", "system") or later.parts[-1].section == "opening"


def _unordered(parts: Sequence[Part]) -> list[list[str]]:
    return sorted(sorted(_WORD.findall(part.text)) for part in parts)


def _alike_length(old: str, new: str) -> tuple[int, int]:
    """Return how far two texts agree in all but clocks and ids, and how many of those differ."""
    new_words, varying = _WORD.finditer(new), 0
    for word in _WORD.finditer(old):
        other = next(new_words, None)
        if other is None or other[0] != word[0]:
            if not (other and _CLOCK_OR_ID.fullmatch(word[0]) and _CLOCK_OR_ID.fullmatch(other[0])):
                return word.start(), varying
            varying += 1
    # Where the new text goes on, what follows the old one has moved.
    return len(old) - (next(new_words, None) is not None), varying


def _unchanged_ends(old: str, new: str) -> int:
    start = len(commonprefix([old, new]))
    return start + len(commonprefix([old[start:][::-1], new[start:][::-1]]))
