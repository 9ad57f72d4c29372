"""Finding what changed between two cassettes, apart from ids and formatting."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tooldrill.mockserver.cassette import Cassette, bodies, checkout, matching, misses
from tooldrill.mockserver.cassette.comparing import TOKEN, Comparer, Key, Meaning
from tooldrill.mockserver.cassette.interactions import Interaction
from tooldrill.mockserver.cassette.matching import Line
from tooldrill.mockserver.model import ApiError, Reply
from tooldrill.mockserver.support import diffs, sse, values

from . import loading

_ID = re.compile(rb'"id": ?"([^"\\]{8,})"')
_BOOKKEEPING = ("id", "created", "created_at", "usage", "system_fingerprint")
_WIDTH = 240  # of the lines that describe a new or removed exchange
_CHECKOUT = "(checkout)"
_EARLY_ENDS = ("length", "content_filter")


class _Side:
    """One of the two cassettes, with each request and reply in a form that can be compared."""

    def __init__(self, cassette: Cassette, comparer: Comparer) -> None:
        self.numbers = {each: n for n, each in enumerate(cassette.interactions, 1)}
        self.asked: dict[Interaction, Key] = {}
        self.meanings: dict[Interaction, Meaning] = {}
        self.answered: dict[Interaction, Key] = {}
        issued: set[str] = set()  # a server makes up new ids each time
        for each in cassette.interactions:
            placed = _without_checkout_path(each)
            lines = matching.lines(placed.incoming, loose=comparer.loose)
            asked = comparer.of_lines(_without_ids(line, issued) for line in lines)
            self.meanings[each] = asked
            self.asked[each] = (*sorted(asked.tools), *asked.key)
            self.answered[each] = comparer.of_lines(_reply_lines(placed)).key
            issued.update(map(bodies.as_text, _ID.findall(each.response)))


def _without_checkout_path(each: Interaction) -> Interaction:
    if not each.checkout:
        return each
    request = checkout.moved(each.request, each.checkout, _CHECKOUT)
    response = checkout.moved(each.response, each.checkout, _CHECKOUT, "model")
    return replace(each, request=request, response=response)


def _without_ids(line: Line, issued: set[str]) -> Line:
    if line.kind or not issued:
        return line
    return line._replace(text=TOKEN.sub(lambda t: "(id)" if t[0] in issued else t[0], line.text))


def _reply_lines(each: Interaction) -> Iterator[Line]:
    yield Line("reply status: ", str(each.status))
    _, reply = each.read()
    if isinstance(reply, ApiError):
        yield Line("reply error: ", matching.written(reply.message))
    elif isinstance(reply, Reply):
        for label, text in (("reply: ", reply.text), ("reply refuses: ", reply.refusal)):
            if text:
                yield Line(label, matching.written(values.read(text)))
        for number, call in enumerate(reply.calls, 1):
            yield Line(f"reply call {number}: ", matching.call_text(call))
        if reply.finish in _EARLY_ENDS or not reply.complete:
            yield Line("reply ends early: ", reply.finish or "it breaks off")
    else:
        streamed = sse.is_stream(each.response)
        documents = list(sse.events(each.response)) if streamed else [values.loaded(each.response)]
        for document in documents:
            told = {key: value for key, value in document.items() if key not in _BOOKKEEPING}
            yield Line("reply: ", matching.written(told))
        if not any(documents):
            yield Line("reply: ", matching.content(each.response))


def differences(old: Cassette, new: Cassette, comparer: Comparer) -> Iterator[str]:
    """Describe the changes in lines of text. One that later requests repeat is shown once."""
    before, after = _Side(old, comparer), _Side(new, comparer)
    pairs = _pairs(before, after)
    shown: set[misses.Pair] = set()
    repeating = []
    for each, number in after.numbers.items():
        if (was := pairs.get(each)) is None:
            yield f"Exchange {number} is new:"
            yield from _last_lines(after, each, gone=False)
            continue
        asked = misses.changed_lines(before.asked[was], after.asked[each], comparer)
        changes = [
            pair for pair in asked if "extra_tools" not in comparer.loose or not _adds_tool(pair)
        ]
        fresh = [pair for pair in changes if pair not in shown]
        shown.update(fresh)
        sides = before.meanings[was], after.meanings[each]
        fresh = [misses.with_breaks(pair, *sides, comparer) for pair in fresh]
        fresh += misses.changed_lines(before.answered[was], after.answered[each], comparer)
        if fresh:
            moved = f" (was {before.numbers[was]})" * (before.numbers[was] != number)
            yield f"Exchange {number}{moved} has changed:"
            yield from (row for pair in fresh for row in misses.rows_of(pair))
        elif changes:
            repeating.append(str(number))
    if repeating:
        yield f"Changes shown above are also in exchange {', '.join(repeating)}."
    paired = set(pairs.values())
    for each, number in before.numbers.items():
        if each not in paired:
            yield f"Exchange {number} of {old.name} is gone:"
            yield from _last_lines(before, each, gone=True)


def of_folders(old: Path, new: Path, comparer: Comparer) -> Iterator[str]:
    """Compare the cassettes of the same name. A change that many have is shown only once."""
    before, after = _cassettes_in(old), _cassettes_in(new)
    alike: dict[tuple[str, ...], tuple[list[str], list[str]]] = {}  # names, and the first's rows
    for name in sorted(before.keys() & after.keys()):
        if lines := list(differences(before[name], after[name], comparer)):
            alike.setdefault(tuple(diffs.changed_parts(lines)), ([], lines))[0].append(name)
    for (first, *others), lines in alike.values():
        yield from (f"In {first}:", *lines)
        if others:
            yield f"The same changes are in {len(others)} more: {', '.join(others)}"
    yield from (f"{name} is new." for name in after if name not in before)
    yield from (f"{name} is gone." for name in before if name not in after)


def _cassettes_in(folder: Path) -> dict[str, Cassette]:
    files = map(loading.load, loading.paths([str(folder)]))
    found = [file for file in files if isinstance(file, Cassette)]
    return {Path(file.name).relative_to(folder).as_posix(): file for file in found}


def _adds_tool(pair: misses.Pair) -> bool:
    return pair[0] is None and (pair[1] or "").startswith("tool ")


def _last_lines(side: _Side, each: Interaction, *, gone: bool) -> Iterator[str]:
    for line in (*side.asked[each][-1:], *side.answered[each][1:]):
        short = values.clip(line, _WIDTH)
        yield from misses.rows_of((short, None) if gone else (None, short))


def _pairs(before: _Side, after: _Side) -> dict[Interaction, Interaction]:
    """Find the old exchange for each new one, by content: parallel requests come in any order."""
    waiting: dict[Key, deque[Interaction]] = defaultdict(deque)
    for each, key in before.asked.items():
        waiting[key].append(each)
    pairs = {each: waiting[key].popleft() for each, key in after.asked.items() if waiting[key]}
    taken = set(pairs.values())
    left = {each: key for each, key in before.asked.items() if each not in taken}
    nearest = misses.Nearest(left)
    for each, key in after.asked.items():
        if each not in pairs and len(taken) < len(before.asked):
            pairs[each] = nearest.to(key, taken, only_free=True)
            taken.add(pairs[each])
    return pairs
