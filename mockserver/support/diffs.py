"""What changed between two texts, in time that grows with their length and no faster.

A changed line is shown twice: after `- ` with the words that went as `[-words-]`, and after `+ `
with those that came as `{+words+}`. Where a text itself has one of its row's two marks, a backslash
is put between the mark's characters. A row with no mark went or came as a whole.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

_Items = Sequence[Hashable]
_WORDS = re.compile(r"[0-9A-Za-zÀ-ԯ_]+(?:[-.:'][0-9A-Za-zÀ-ԯ_]+)* ?|\s+|. ?", re.DOTALL)
_MARKS = {"-": ("[-", "-]"), "+": ("{+", "+}")}
_CONTEXT = 40  # characters on each side of a change
_CHANGE = 240  # characters of one change


class Change(NamedTuple):
    old: slice
    new: slice


def changes(old: _Items, new: _Items, run: int = 1) -> list[Change]:
    """The stretches that differ. After one, it takes `run` equal items to be in step again."""
    found: list[Change] = []
    i = j = 0
    for stop_i, stop_j in [*_anchors(old, new), (len(old), len(new))]:
        if stop_i > i or stop_j > j:
            found += _between(old, new, range(i, stop_i), range(j, stop_j), run)
        i, j = stop_i + 1, stop_j + 1
    return found


def _anchors(old: _Items, new: _Items) -> list[tuple[int, int]]:
    """The most items that each side has just once, and in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {item: j for j, item in enumerate(new) if in_new[item] == 1 == in_old[item]}
    pairs = [(i, places[item]) for i, item in enumerate(old) if item in places]
    ends: list[int] = []  # for each length of a chain, the pair that ends the best one
    before: list[int] = []
    for index, (_, j) in enumerate(pairs):
        length = bisect_left(ends, j, key=lambda end: pairs[end][1])
        before.append(ends[length - 1] if length else -1)
        ends[length : length + 1] = [index]
    chain, index = [], ends[-1] if ends else -1
    while index >= 0:
        chain.append(pairs[index])
        index = before[index]
    return chain[::-1]


def _between(old: _Items, new: _Items, left: range, right: range, run: int) -> Iterator[Change]:
    i, j, end_i, end_j = left.start, right.start, left.stop, right.stop
    while end_i > i and end_j > j and old[end_i - 1] == new[end_j - 1]:
        end_i, end_j = end_i - 1, end_j - 1
    while i < end_i or j < end_j:
        if i < end_i and j < end_j and old[i] == new[j]:
            i, j = i + 1, j + 1
            continue
        next_i, next_j = _in_step(old, new, range(i, end_i), range(j, end_j), run)
        yield Change(slice(i, next_i), slice(j, next_j))
        i, j = next_i, next_j


def _in_step(old: _Items, new: _Items, left: range, right: range, run: int) -> tuple[int, int]:
    """The nearest places from which the two agree. It looks no further than it then skips."""
    seen_old: dict[Hashable, int] = {}
    seen_new: dict[Hashable, int] = {}
    for step in range(max(len(left), len(right)) - run + 1):
        i, j = left.start + step, right.start + step
        ours = tuple(old[i : i + run]) if i + run <= left.stop else None
        theirs = tuple(new[j : j + run]) if j + run <= right.stop else None
        seen_old.setdefault(ours, i)
        seen_new.setdefault(theirs, j)
        if ours and ours in seen_new:
            return i, seen_new[ours]
        if theirs and theirs in seen_old:
            return seen_old[theirs], j
    return left.stop, right.stop


def words(text: str) -> list[str]:
    """Each with the space after it. In scripts that use no spaces, each character is one."""
    return _WORDS.findall(text)


def changed_words(old: str, new: str) -> list[tuple[str, str]]:
    return [(gone, came) for _, gone, came in _stretches(old, new)[:-1]]


def _stretches(old: str, new: str) -> list[tuple[str, str, str]]:
    """What stays, then what went and what came, again and again. The last has only the first."""
    before, after = words(old), words(new)
    found, at = [], 0
    for change in changes([w.rstrip() for w in before], [w.rstrip() for w in after], run=3):
        same = "".join(before[at : change.old.start])
        found.append((same, "".join(before[change.old]), "".join(after[change.new])))
        at = change.old.stop
    return [*found, ("".join(before[at:]), "", "")]


def with_wildcards(old: str, new: str, wildcard: str) -> str:
    """The new text, with the old one's wildcards in place of what they stand for."""
    kept = []
    for same, gone, came in _stretches(old, new):
        if wildcard in gone and came:
            # Where words beside it changed too, as many are shown as the old text has there.
            before, after = (
                len(side.split()) for side in gone.split(wildcard)[:: gone.count(wildcard)]
            )
            parts = came.split()
            tail = parts[max(before + 1, len(parts) - after) :]
            came = (
                " ".join([*parts[: min(before, len(parts) - 1)], wildcard, *tail])
                + came[len(came.rstrip()) :]
            )
        kept.append(same + came)
    return "".join(kept)


def rows(old: str | None, new: str | None) -> list[str]:
    """A line that went, came or changed. Changes that lie far apart get a pair of rows each."""
    if old is None or new is None:
        sign = "+" if old is None else "-"
        return [f"{sign} {_escaped(_shortened(old or new or ''), sign)}"]
    stretches = _stretches(old, new)
    label = "".join(old[:_CONTEXT].partition(": ")[:2]) if ": " in old[:_CONTEXT] else ""
    found: list[str] = []
    minus, plus = "- ", "+ "
    for index, (same, gone, came) in enumerate(stretches):
        last = index == len(stretches) - 1
        if len(same) > 3 * _CONTEXT or len(minus) + len(plus) > 4 * _CHANGE:
            if index:
                tail = same if len(same) <= _CONTEXT else f"{same[:_CONTEXT]}…"
                found += [minus + _escaped(tail, "-"), plus + _escaped(tail, "+")]
            if last:
                return found
            minus, plus, same = "- ", "+ ", f"{label}…{same[-_CONTEXT:]}"
        minus += _escaped(same, "-") + _marked(gone, "-")
        plus += _escaped(same, "+") + _marked(came, "+")
    return [*found, minus, plus]


def _marked(text: str, sign: str) -> str:
    bare = text.rstrip()
    opening, closing = _MARKS[sign]
    return (
        f"{opening}{_escaped(_shortened(bare), sign)}{closing}{text[len(bare) :]}" if bare else ""
    )


def _escaped(text: str, sign: str) -> str:
    for mark in _MARKS[sign]:
        text = text.replace(mark, f"{mark[0]}\\{mark[1]}")
    return text


def _shortened(text: str) -> str:
    if len(text) <= _CHANGE:
        return text
    return f"{text[: _CHANGE * 2 // 3]}…({len(text):,} characters)…{text[-_CHANGE // 4 :]}"
