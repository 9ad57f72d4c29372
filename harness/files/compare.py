"""What changed in meaning between two cassettes."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Iterator

from tooldrill.mockserver.cassette import Cassette, bodies, matching, misses
from tooldrill.mockserver.cassette.comparing import TOKEN, Comparer, Key
from tooldrill.mockserver.cassette.interactions import Interaction
from tooldrill.mockserver.cassette.matching import Line
from tooldrill.mockserver.model import ApiError, Reply
from tooldrill.mockserver.support import sse, values

_ID = re.compile(rb'"id": ?"([^"\\]{8,})"')
_BOOKKEEPING = ("id", "created", "created_at", "usage", "system_fingerprint")
_EARLY_ENDS = ("length", "content_filter")


class _Side:
    def __init__(self, cassette: Cassette, comparer: Comparer) -> None:
        self.numbers = {each: n for n, each in enumerate(cassette.interactions, 1)}
        self.asked: dict[Interaction, Key] = {}
        self.answered: dict[Interaction, Key] = {}
        issued: set[str] = set()  # a server makes up new ids each time
        for each in cassette.interactions:
            lines = matching.lines(each.incoming, loose=comparer.loose)
            asked = comparer.of_lines(_without_ids(line, issued) for line in lines)
            self.asked[each] = (*sorted(asked.tools), *asked.key)
            self.answered[each] = comparer.of_lines(_reply_lines(each)).key
            issued.update(map(bodies.as_text, _ID.findall(each.response)))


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
    """Lines of text. A change that every later request repeats is shown once."""
    before, after = _Side(old, comparer), _Side(new, comparer)
    pairs = _pairs(before, after)
    shown: set[misses.Pair] = set()
    repeating = []
    for each, number in after.numbers.items():
        if (was := pairs.get(each)) is None:
            yield f"Exchange {number} is new:"
            yield from _ending(after, each, gone=False)
            continue
        asked = misses.changed_lines(before.asked[was], after.asked[each])
        changes = [
            pair for pair in asked if "extra_tools" not in comparer.loose or not _adds_tool(pair)
        ]
        fresh = [pair for pair in changes if pair not in shown]
        shown.update(fresh)
        fresh += misses.changed_lines(before.answered[was], after.answered[each])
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
            yield from _ending(before, each, gone=True)


def _adds_tool(pair: misses.Pair) -> bool:
    return pair[0] is None and (pair[1] or "").startswith("tool ")


def _ending(side: _Side, each: Interaction, *, gone: bool) -> Iterator[str]:
    for line in (*side.asked[each][-1:], *side.answered[each][1:]):
        yield from misses.rows_of((line, None) if gone else (None, line))


def _pairs(before: _Side, after: _Side) -> dict[Interaction, Interaction]:
    """The old exchange for each new one. Requests that run at once are recorded in any order."""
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
