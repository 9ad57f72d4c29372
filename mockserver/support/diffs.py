"""Showing what changed between two texts: first by lines, and then by words.

A changed line is shown twice: after `- ` with the words that went as `[-words-]`, and after `+ `
with those that came as `{+words+}`. Where a text itself has one of its row's two marks, a backslash
is put between the mark's characters. A row with no mark went or came as a whole. Words that did not
change may be left out, but those that did are always shown.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

_WORDS = re.compile(r"[0-9A-Za-zÀ-ԯ_]+(?:[-.:'][0-9A-Za-zÀ-ԯ_]+)* ?|\s+|. ?", re.DOTALL)
_MARKS = {"-": ("[-", "-]"), "+": ("{+", "+}")}
_CONTEXT = 40  # characters on each side of a change
_ROW = 960  # characters in a pair of rows, after which the next change gets a new pair
# An exact comparison takes a bit of memory for each pair of items. For longer texts the time grows
# with their length times the number of edits, so that product has a bound too.
_EXACT_PAIRS = 4 * 10**8
_BANDED_PAIRS = 2 * 10**9


class Change(NamedTuple):
    old: slice
    new: slice


def changes(old: Sequence[Hashable], new: Sequence[Hashable], run: int = 1) -> list[Change]:
    """Find the stretches that differ. Merge two that are fewer than `run` equal items apart."""
    found: list[Change] = []
    for change in _differences(old, new):
        if found and change.old.start - found[-1].old.stop < run:
            first = found.pop()
            change = Change(
                slice(first.old.start, change.old.stop), slice(first.new.start, change.new.stop)
            )
        found.append(change)
    return found


def _differences(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[Change]:
    from rapidfuzz.distance import Indel, Levenshtein, Postfix, Prefix  # only a miss needs it

    numbers: dict[Hashable, int] = {}
    left, right = ([numbers.setdefault(item, len(numbers)) for item in side] for side in (old, new))
    start = Prefix.similarity(left, right)
    end = Postfix.similarity(left[start:], right[start:])
    left, right = left[start : len(left) - end], right[start : len(right) - end]
    most_edits = _BANDED_PAIRS // max(len(left), len(right), 1)
    if len(left) * len(right) <= _EXACT_PAIRS:
        steps = Indel.opcodes(left, right)
    elif (edits := Levenshtein.distance(left, right, score_cutoff=most_edits)) <= most_edits:
        steps = Levenshtein.opcodes(left, right, score_hint=edits)
    else:
        yield Change(slice(start, start + len(left)), slice(start, start + len(right)))
        return
    for step in steps:
        if step.tag != "equal":
            gone = slice(start + step.src_start, start + step.src_end)
            yield Change(gone, slice(start + step.dest_start, start + step.dest_end))


def words(text: str) -> list[str]:
    """Split a text into words with their spaces. In scripts without spaces, split characters."""
    return _WORDS.findall(text)


def changed_words(old: str, new: str) -> list[tuple[str, str]]:
    return [(gone, came) for _, gone, came in _stretches(old, new)[:-1]]


def _stretches(old: str, new: str) -> list[tuple[str, str, str]]:
    """Split two texts into triples: what stays, what was removed and what was added."""
    before, after = words(old), words(new)
    found, at = [], 0
    for change in changes([w.rstrip() for w in before], [w.rstrip() for w in after], run=3):
        same = "".join(before[at : change.old.start])
        gone, came = "".join(before[change.old]), "".join(after[change.new])
        if same and (last := after[change.new.start - 1]) != before[change.old.start - 1]:
            # Only one side has a space before the change, as where a word comes before a full stop.
            gone, came = same[len(same.rstrip()) :] + gone, last[len(last.rstrip()) :] + came
            same = same.rstrip()
        found.append((same, gone, came))
        at = change.old.stop
    return [*found, ("".join(before[at:]), "", "")]


def with_wildcards(old: str, new: str, wildcard: str) -> str:
    """Return the new text, with the old one's wildcards in place of what they stand for."""
    kept = []
    for same, gone, came in _stretches(old, new):
        if wildcard in gone and came.strip():
            # Where words beside it changed too, as many are shown as the old text has there.
            before, after = (
                len(side.split()) for side in gone.split(wildcard)[:: gone.count(wildcard)]
            )
            parts = came.split()
            tail = parts[max(before + 1, len(parts) - after) :]
            came = (
                came[: len(came) - len(came.lstrip())]
                + " ".join([*parts[: min(before, len(parts) - 1)], wildcard, *tail])
                + came[len(came.rstrip()) :]
            )
        kept.append(same + came)
    return "".join(kept)


def rows(old: str | None, new: str | None) -> list[str]:
    """Show a text that was removed, added or changed. It may start with a label like `system: `."""
    if old is None or new is None:
        sign, text = ("+", new or "") if old is None else ("-", old)
        label, lines = _label(text), text.split("\n")
        return [_whole(label * bool(number) + line, sign) for number, line in enumerate(lines)]
    label = _label(old) if _label(old) == _label(new) else ""
    before, after = (text.removeprefix(label).split("\n") for text in (old, new))
    found: list[str] = []
    for change in changes(before, after):
        gone, came = before[change.old], after[change.new]
        if not (gone and came):
            found += [_whole(label + line, "-" if gone else "+") for line in gone or came]
        elif " ".join(gone) != " ".join(came):  # else the lines only break elsewhere
            found += _word_rows(label + " ".join(gone), label + " ".join(came), label)
    return found


def _label(text: str) -> str:
    return found[0] if (found := re.match(r"[^\n]{1,80}?: ", text)) else ""


def _whole(line: str, sign: str) -> str:
    return f"{sign} {_escaped(line, sign)}"


def _word_rows(old: str, new: str, label: str) -> list[str]:
    """Show the changed words. Changes that lie far apart get a pair of rows each."""
    stretches = _stretches(old, new)
    found: list[str] = []
    minus, plus = "- ", "+ "
    for index, (same, gone, came) in enumerate(stretches):
        last = index == len(stretches) - 1
        if len(same) > 3 * _CONTEXT or len(minus) + len(plus) > _ROW:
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
    if not (bare := text.strip()):
        return text
    opening, closing = _MARKS[sign]
    before, _, after = text.partition(bare)
    return f"{before}{opening}{_escaped(bare, sign)}{closing}{after}"


def _escaped(text: str, sign: str) -> str:
    for mark in _MARKS[sign]:
        text = text.replace(mark, f"{mark[0]}\\{mark[1]}")
    return text


def changed_parts(shown: Sequence[str]) -> list[str]:
    """Extract only what changed, so that one change looks the same in any context."""
    parts: list[str] = []
    for minus, plus in zip(["", *shown], [*shown, ""], strict=True):
        went, came = re.findall(r"\[-.*?-\]", minus), re.findall(r"\{\+.*?\+\}", plus)
        if minus.startswith("- ") and plus.startswith("+ ") and (went or came):
            del parts[-1:]  # the row of `minus`, which was taken as a whole
            parts.append(" ".join([_label(minus), *went, *came]))
        elif plus.startswith(("- ", "+ ")):
            parts.append(plus)
    return parts
