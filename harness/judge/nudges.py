"""Telling words that only urge the model on from a result that is sent in prose."""

from __future__ import annotations

from collections import defaultdict

from tooldrill.mockserver.conversations.history import without_numbers
from tooldrill.mockserver.transcript import Exchange

from .evidence import Evidence


def nudges(evidence: Evidence) -> dict[Exchange, Exchange]:
    """Requests whose new words seemed to be results, each with a request that shows they are not.

    No word is read. A tool may always return the same, but the app then sends that once for each
    call. Words that are the same after several calls as after one, or after none, answer no call.
    """
    alike: dict[object, list[tuple[int, Exchange]]] = defaultdict(list)
    for asked, exchange in evidence.sequels():
        results, before, now = exchange.link.results, asked.request, exchange.request
        if not (before and now and asked.reply and asked.delivered) or now.form.in_text:
            continue
        if any(result.via not in ("prose", "system") for result in results):
            continue
        if asked.calls and (not results or asked.spoiled):
            continue
        if len(now.messages) != len(before.messages) + len(exchange.link.added):
            continue  # it trims or rewrites, so we cannot tell all that it added
        if evidence.asked_aside(asked, exchange):
            continue  # its words may be a summary, and ours are all alike
        said = asked.reply.text or ""
        added = exchange.link.added
        words = [(m.role, without_numbers(m.text.replace(said, "")).strip()) for m in added]
        key = exchange.conversation, *(pair for pair in words if pair[1])
        alike[key].append((len(asked.calls), exchange))
    found = {}
    for group in alike.values():
        for calls, exchange in group:
            witness = next((other for count, other in group if count != calls), None)
            if calls and witness:
                found[exchange] = witness
    return found
