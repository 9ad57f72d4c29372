"""Explaining a miss: the nearest recorded request, all that differs, and what would excuse it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from itertools import combinations, islice
from zlib import crc32

from tooldrill.mockserver.model import Incoming, Request
from tooldrill.mockserver.support import diffs
from tooldrill.mockserver.support.redact import MARK

from . import matching
from .comparing import IGNORED, Comparer, Key, Meaning
from .index import Index
from .interactions import Interaction

Pair = tuple[str | None, str | None]  # a recorded line and a live one. One may be missing

_CANDIDATES = 12  # from each clue
_CLUES = 4
_DIFF_CHARS = 90_000  # a report cuts a message of over 100,000
_LABEL = re.compile(r"[^:=]{0,80}")
# Values that differ from run to run, the most telling first.
_VARYING = (
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*",
    r"\d{4}-\d\d-\d\d",
    r"\d\d?:\d\d(:\d\d)?",
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    r"\d{10,}(\.\d+)?",
)
_ID = re.compile(r"([A-Za-z]+[_-])?([0-9a-f]{6,}|(?=[A-Za-z]*\d)[A-Za-z0-9]{8,})")


class Nearest:
    """Finds the recorded request that is most like a key, by the rarest things that both have."""

    def __init__(self, keys: dict[Interaction, Key]) -> None:
        self._keys = keys
        self._having: dict[str, list[Interaction]] = defaultdict(list)  # by line
        self._lines: dict[str, list[str]] = defaultdict(list)  # by word
        for each, key in keys.items():
            for line in dict.fromkeys(key):
                self._having[line].append(each)
        for line in self._having:
            for word in _words(line):
                self._lines[word].append(line)
        self._waiting = list(reversed(keys))

    def to(self, key: Key, taken: Set[Interaction], *, only_free: bool = False) -> Interaction:
        while len(self._waiting) > 1 and self._waiting[-1] in taken:
            self._waiting.pop()
        lines = set(key)
        words = [w for line in key if line not in self._having for w in _words(line)]
        rare_words = sorted(filter(None, map(self._lines.get, words)), key=len)[:_CLUES]
        clues = sorted(filter(None, map(self._having.get, reversed(key))), key=len)[:_CLUES]
        clues += [self._having[line] for like in rare_words for line in like[:_CLUES]]
        near = (each for clue in clues for each in islice(clue, _CANDIDATES))
        likely = dict.fromkeys([*self._waiting[: -_CANDIDATES - 1 : -1], *near])
        candidates = [each for each in likely if not (only_free and each in taken)]
        apart = {each: lines.symmetric_difference(self._keys[each]) for each in candidates}
        fewest = min(map(len, apart.values()))

        def distance(each: Interaction) -> tuple[int, bool]:
            live = {word for line in apart[each] & lines for word in _words(line)}
            recorded = {word for line in apart[each] - lines for word in _words(line)}
            return len(live ^ recorded), each in taken

        return min((each for each in candidates if len(apart[each]) == fewest), key=distance)


def _words(line: str) -> list[str]:
    return list(dict.fromkeys(line.split()))


def changed_lines(old: Key, new: Key, comparer: Comparer) -> Iterator[Pair]:
    for change in diffs.changes(old, new):
        gone, came = old[change.old], new[change.new]
        at_old = at_new = 0
        end = diffs.Change(slice(len(gone), None), slice(len(came), None))
        # Lines with the same label are one line that has changed.
        for odd in [*diffs.changes(_labels(gone), _labels(came)), end]:
            alike = zip(gone[at_old : odd.old.start], came[at_new : odd.new.start], strict=True)
            yield from (pair for pair in alike if not comparer.fits(*pair))
            yield from ((line, None) for line in gone[odd.old])
            yield from ((None, line) for line in came[odd.new])
            at_old, at_new = odd.old.stop, odd.new.stop


def _labels(lines: Sequence[str]) -> list[str]:
    return [found[0] for line in lines if (found := _LABEL.match(line))]


def with_breaks(pair: Pair, old: Meaning, new: Meaning, comparer: Comparer) -> Pair:
    """Restore the line breaks in a pair, so that its texts are compared line by line."""
    return comparer.with_breaks(pair[0], old), comparer.with_breaks(pair[1], new)


def rows_of(pair: Pair) -> list[str]:
    old, new = (line and _printable(line) for line in pair)
    if old and new and MARK in old:  # what stands there now is no change, and may be a secret
        masked = diffs.with_wildcards(old, new, MARK)
        new = masked if masked != old else new
    return diffs.rows(old, new)


def _printable(line: str) -> str:
    """Show a binary file by its checksum."""
    if found := re.search(r"[\x00-\x08\x0e-\x1a]", line):
        head, rest = line[: found.start()], line[found.start() :]
        return f"{head}…(binary, checksum {crc32(rest.encode(errors='replace')):08x})"
    return line


def explain(
    index: Index, nearest: Interaction, incoming: Incoming, request: Request | None
) -> list[str]:
    """Return the rows of the diff, and a last line on the option that would allow it."""
    recorded, live = index.meanings[nearest], index.comparer.meaning(incoming, request)
    old, new = (*sorted(recorded.tools), *recorded.key), (*sorted(live.tools), *live.key)
    offered = set(_labels(sorted(recorded.tools)))
    extra = {line for line in live.tools if _labels([line])[0] not in offered}
    pairs = list(
        changed_lines(old, tuple(line for line in new if line not in extra), index.comparer)
    )
    rows: list[str] = []
    size = 0
    shown = [with_breaks(pair, recorded, live, index.comparer) for pair in pairs]
    for row in (row for pair in shown for row in rows_of(pair)):
        if size > _DIFF_CHARS and row.startswith("-"):
            rows.append(f"  and more: {len(pairs)} parts of the request differ in all")
            break
        rows.append(row)
        size += len(row)
    return [*rows, _excuse(index.comparer, nearest, incoming, request, pairs)]


def _excuse(
    comparer: Comparer,
    nearest: Interaction,
    incoming: Incoming,
    request: Request | None,
    pairs: list[Pair],
) -> str:
    """Name the options that would make the request match. Each is tried before it is named."""
    lines = {
        bare: [
            matching.lines(*side, loose=bare)
            for side in [(nearest.incoming, None), (incoming, request)]
        ]
        for bare in ((), ("descriptions",))
    }

    def excuses(loose: Sequence[str], ignore: Sequence[str]) -> bool:
        wider = comparer.wider(loose := [*comparer.loose, *loose], ignore)
        sides = lines[("descriptions",) if "descriptions" in loose else ()]
        kept = ([x for x in side if x.kind != "system" or "system" not in loose] for side in sides)
        return wider.is_same(*map(wider.of_lines, kept))

    parts = [part for part in matching.LOOSE_PARTS if part not in comparer.loose]
    choices = [each for size in range(len(parts) + 1) for each in combinations(parts, size)]
    patterns = _patterns_for(pairs)
    # A pattern excuses less than a part does, so it is tried first.
    for ignore in [patterns, []] if patterns else [[]]:
        if not excuses(parts, ignore):
            continue
        loose = next(choice for choice in choices if excuses(choice, ignore))
        ignore = ignore if not excuses(loose, []) else []
        flags = [f"--loose {part}" for part in loose] + [f"--ignore '{p}'" for p in ignore]
        keywords = [f"{k}={list(v)!r}" for k, v in (("loose", loose), ("ignore", ignore)) if v]
        if flags:
            return f"To excuse this: {' '.join(flags)}, or drill.cassette({', '.join(keywords)})"
    return "To excuse a value that differs from run to run, give its pattern to --ignore."


def _patterns_for(pairs: list[Pair]) -> list[str]:
    """Suggest patterns for the changed words that look like a time or an id."""
    found: dict[str, None] = {}
    for old, new in pairs[:20]:
        for gone, came in diffs.changed_words(old, new)[:20] if old and new else ():
            sides = gone.strip(), came.strip()
            ids = [_ID.fullmatch(side) for side in sides]
            shapes = list(_VARYING)
            if ids[0] and ids[1] and IGNORED not in sides:
                is_hex = all(re.fullmatch("[0-9a-f]+", each[2]) for each in ids if each)
                letters = "0-9a-f" if is_hex else "A-Za-z0-9"
                shapes.append(rf"\b{ids[0][1] or ''}[{letters}]{{{len(ids[0][2])}}}\b")
            fitting = (s for s in shapes if re.sub(s, "", sides[0]) == re.sub(s, "", sides[1]))
            found.update(dict.fromkeys(islice(fitting, 1)))
    return list(found)
