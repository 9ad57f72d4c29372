"""Making an exchange fit to be written: no secret in it, and its JSON laid out for a review."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from tooldrill.mockserver import dialects
from tooldrill.mockserver.support import redact, sse, values

from .interactions import Interaction

_HEADERS = ("content-type", "x-request-id", "retry-after", "retry-after-ms")
_DATA = re.compile(rb"(?<![^\r\n])data: ?(\{[^\r\n]*)")
_Slot = tuple[Hashable, dict[str, Any], str]  # which text a fragment is part of, and where it is


def scrubbed(interaction: Interaction, redactor: redact.Redactor) -> Interaction:
    def headers(given: dict[str, str]) -> dict[str, str]:
        kept = [*_HEADERS, *(name for p in dialects.PROVIDERS for name in p.kept_headers)]
        return {name: redactor.text(given[name]) for name in kept if name in given}

    url = urlsplit(interaction.uri)
    query = [(k, v) for k, v in parse_qsl(url.query, True) if not redact.is_credential(k)]
    url = url._replace(
        netloc=url.netloc.rpartition("@")[2],
        query=urlencode([(key, redactor.text(value)) for key, value in query]),
    )
    return replace(
        interaction,
        uri=redactor.text(url.geturl()),
        request=_body(interaction.request, redactor),
        response=_body(interaction.response, redactor),
        request_headers=headers(interaction.request_headers),
        headers=headers(interaction.headers),
    )


def _body(body: bytes, redactor: redact.Redactor) -> bytes:
    if sse.is_stream(body):
        body = _stream(body, redactor)
    elif data := values.loaded(body):
        (cleaned,) = _cleaned([data], redactor, changed=False)
        return values.encode(json.dumps(cleaned, ensure_ascii=False, indent=2) + "\n")
    return redactor.text(body.decode("utf-8", "surrogateescape")).encode("utf-8", "surrogateescape")


def _cleaned(events: list[Any], redactor: redact.Redactor, *, changed: bool) -> list[Any]:
    def walk(value: Any, spelt_out: bool) -> Any:
        if isinstance(value, str):
            return redactor.text(value)
        if isinstance(value, list):
            return [walk(item, spelt_out) for item in value]
        if not isinstance(value, dict):
            return value
        return {
            redactor.text(key): type(item)()
            if spelt_out and key == "logprobs" and isinstance(item, dict | list)
            else walk(item, spelt_out)
            for key, item in value.items()
        }

    cleaned: list[Any] = walk(events, False)
    # Log probabilities spell a text out token by token, so they go when it had a secret.
    return walk(cleaned, True) if changed or cleaned != events else cleaned


def _slots(value: Any, path: tuple[str, ...], inside: bool) -> Iterator[_Slot]:
    """The fragments in an event: the strings at or below a `delta`."""
    if isinstance(value, list):
        for item in value:
            yield from _slots(item, (*path, str(values.as_dict(item).get("index"))), inside)
    elif isinstance(value, dict):
        for key, item in value.items():
            if not isinstance(item, str):
                yield from _slots(item, (*path, key), inside or key == "delta")
            elif inside or key == "delta" or (key == "text" and "choices" in path):
                yield (*path, key), value, key


def _stream(body: bytes, redactor: redact.Redactor) -> bytes:
    lines = _DATA.findall(body)
    events = list(map(values.loaded, lines))
    texts: dict[Hashable, list[tuple[dict[str, Any], str]]] = defaultdict(list)
    for event in events:
        owner = str(event.get("type")), str(event.get("output_index"))
        for text, holder, key in _slots(event, owner, False):
            texts[text].append((holder, key))
    changed = False
    for slots in texts.values():
        pieces = redactor.pieces([holder[key] for holder, key in slots])
        for (holder, key), piece in zip(slots, pieces, strict=True):
            changed, holder[key] = changed or holder[key] != piece, piece
    cleaned = iter(_cleaned(events, redactor, changed=changed))

    def line(found: re.Match[bytes]) -> bytes:
        event = next(cleaned)
        same = event == values.loaded(found[1])
        return found[0] if same else b"data: " + values.encode(values.dumps(event))

    return _DATA.sub(line, body)
