"""Changing the values in a body of any form, so that the form itself stays as it was."""

from __future__ import annotations

import gzip
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import Any, Literal, NamedTuple, Protocol

from tooldrill.mockserver.support import limits, sse, values
from tooldrill.mockserver.support.edits import Edit, across, applied

from . import archives

# Says whether a value, under its key, belongs to the protocol rather than to the conversation.
Fixed = Callable[[str, Any], bool]
# A model's reply, any other reply that may come in fragments, or what is whole from the start.
Kind = Literal["model", "stream", "file"]
_Slot = tuple[Any, Any]  # a mapping or a list, and a place in it

GZIP = b"\x1f\x8b"
_ZLIB = (b"\x78\x9c", b"\x78\xda", b"\x78\x01")
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_BOUNDARY = re.compile(rb"(--[!-~][ -~]{0,70})\r\n(?=[Cc]ontent-)")
_STRICT = json.JSONEncoder(ensure_ascii=False, allow_nan=False)
_quoted = json.encoder.encode_basestring
_NOT_JSON = object()


class Editor(Protocol):
    hides: bool  # it removes secrets, so no other spelling of them may remain

    def edits(self, text: str) -> list[Edit]: ...

    def scalar(self, key: str, value: Any, *, fixed: bool) -> Any:
        """Return the replacement for a string or a number in JSON."""

    def binary(self, data: bytes) -> bytes: ...


class Part(NamedTuple):
    """One part of a multipart upload."""

    head: bytes
    content: bytes


def unpacked(body: bytes, encoding: str) -> bytes:
    """Decompress a body, judging by its bytes: recorders often keep an outdated header."""
    limit = limits.DECOMPRESSED_BYTES
    if body.startswith((GZIP, *_ZLIB)):
        try:
            body = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, limit + 1)
        except zlib.error as error:
            raise ValueError(f"a compressed body is damaged ({error})") from None
    elif encoding == "br":
        import brotli

        try:
            body = brotli.Decompressor().process(body, output_buffer_limit=limit + 1) or body
        except brotli.error:
            return body
    if len(body) > limit:
        raise ValueError(f"a body unpacks to over the limit of {limit >> 20} MiB")
    return body


def plain(body: bytes, encoding: str = "") -> bytes:
    """Decompress a body, or return it as it is if that fails."""
    try:
        return unpacked(body, encoding)
    except ValueError:
        return body


def is_binary(body: bytes) -> bool:
    return bool(_BINARY.search(body))


def as_text(body: bytes) -> str:
    return body.decode("utf-8", "surrogateescape")


def parsed(body: bytes) -> Any:
    """Parse a JSON object or array. Return None for anything else."""
    value = _json(body) if body[:100].lstrip(sse.BOM + b" \t\r\n")[:1] in (b"{", b"[") else None
    return value if isinstance(value, dict | list) else None


def _json(body: bytes) -> Any:
    try:
        return values.loads(body)
    except (ValueError, RecursionError):
        return _NOT_JSON


def parts(body: bytes) -> list[Part]:
    """Split a multipart body. Any other body has no parts."""
    if not (found := _BOUNDARY.match(body)):
        return []
    sections = (b"\r\n" + body).split(b"\r\n" + found[1])[1:-1]
    return [Part(*section.partition(b"\r\n\r\n")[::2]) for section in sections]


def edited(body: bytes, editor: Editor, fixed: Fixed, kind: Kind = "file") -> bytes:
    """Return the body with its values edited, or the same bytes if no value changes."""
    if body.startswith(GZIP) and (inner := plain(body)) is not body:
        changed = editor.binary(inner) if inner.startswith(GZIP) else edited(inner, editor, fixed)
        return body if changed == inner else gzip.compress(changed, mtime=0)
    if found := parts(body):
        return _upload(body, found, editor, fixed)
    if is_binary(body):
        return archives.edited(body, editor.binary) or editor.binary(body)
    if (document := parsed(body)) is not None:
        # Some servers stream a reply as one array of chunks.
        events = document if kind == "model" and isinstance(document, list) else [document]
        changed_at = _Events(events, editor, fixed, kind).edit()
        return values.encode(values.dumps(document)) if changed_at else body
    if sse.is_stream(body):
        return _event_stream(body, editor, fixed, "model" if kind == "model" else "stream")
    if body.lstrip().startswith((b"{", b"[")):
        return _json_lines(body, editor, fixed, kind)
    return _text(body, editor)


def _text(body: bytes, editor: Editor) -> bytes:
    text = as_text(body)
    return applied(text, editor.edits(text)).encode("utf-8", "surrogateescape")


def _upload(body: bytes, found: list[Part], editor: Editor, fixed: Fixed) -> bytes:
    changed = [Part(_text(p.head, editor), edited(p.content, editor, fixed)) for p in found]
    if changed == found:
        return body
    boundary = body.partition(b"\r\n")[0]
    sections = [b"%s%s\r\n\r\n%s\r\n" % (boundary, *part) for part in changed]
    return b"".join(sections) + body[body.rindex(boundary) :]


def _json_lines(body: bytes, editor: Editor, fixed: Fixed, kind: Kind) -> bytes:
    lines = body.split(b"\n")
    events = list(map(parsed, lines))
    if events[0] is None:
        return _text(body, editor)
    for index in _Events(events, editor, fixed, kind).edit():
        ending = b"\r" if lines[index].endswith(b"\r") else b""
        lines[index] = values.encode(values.dumps(events[index])) + ending
    pairs = zip(lines, events, strict=True)
    return b"\n".join(_text(line, editor) if event is None else line for line, event in pairs)


def _event_stream(body: bytes, editor: Editor, fixed: Fixed, kind: Kind) -> bytes:
    frames = list(sse.frames(body))
    events: list[Any] = []
    for frame in frames:
        data = frame.data
        event = None if data is None or data == b"[DONE]" else _json(data)
        # Data that is no JSON is itself a fragment of a text, and so may a bare number be.
        raw = event is _NOT_JSON or isinstance(event, int | float)
        events.append({"": as_text(data or b"")} if raw else [event])
    changed = _Events(events, editor, fixed, kind).edit()
    written = []
    for index, (frame, event) in enumerate(zip(frames, events, strict=True)):
        if index in changed and isinstance(event, dict):
            frame = frame.with_data(event[""].encode("utf-8", "surrogateescape"))
        elif index in changed:
            frame = frame.with_data(values.encode(values.dumps(event[0])))
        written += [line if sse.is_data(line) else _field(line, editor) for line in frame.lines]
    return b"".join(written)


def _field(line: bytes, editor: Editor) -> bytes:
    """Edit a line of an event that is a comment or an id. Other fields control the client."""
    if not line.strip() or line.startswith((b"event:", b"retry:")):
        return line
    bare = line.rstrip(b"\r\n")
    return _text(bare, editor) + line[len(bare) :]


class _Events:
    """The JSON values of one body, which are edited in place."""

    def __init__(self, events: list[Any], editor: Editor, fixed: Fixed, kind: Kind) -> None:
        self._events, self._editor, self._fixed, self._kind = events, editor, fixed, kind
        self._changed: set[int] = set()
        self._joined: set[tuple[int, Any]] = set()  # the fragments that were edited as one text

    def edit(self) -> set[int]:
        """Edit the events, and return the indexes of those that changed."""
        if len(self._events) > 1 and self._kind != "file":
            self._edit_fragments(indexed=True)
            if self._kind == "stream":  # in a stream that we do not know, an index may count events
                self._edit_fragments(indexed=False)
        for index, event in enumerate(self._events):
            if self._edit_values(event, ""):
                self._changed.add(index)
        if self._changed and self._editor.hides:
            self._changed.update(i for i, event in enumerate(self._events) if _drop_tokens(event))
        return self._changed

    def _edit_fragments(self, *, indexed: bool) -> None:
        """Join the strings at the same place in each event, and edit them as one text."""
        texts: dict[tuple[Hashable, ...], list[tuple[int, Any, Any]]] = defaultdict(list)
        for index, event in enumerate(self._events):
            for path, (holder, key) in self._strings(event, (), indexed):
                texts[path].append((index, holder, key))
        for path, slots in texts.items():
            pieces = [holder[key] for _, holder, key in slots]
            if len({index for index, _, _ in slots}) < 2 or _are_whole(pieces):
                continue
            if "delta" in path or (self._kind == "model" and path[-1] == "text"):
                self._joined.update((id(holder), key) for _, holder, key in slots)
            if edits := self._editor.edits("".join(pieces)):
                for (index, holder, key), piece in zip(slots, across(pieces, edits), strict=True):
                    if holder[key] != piece:
                        holder[key] = piece
                        self._changed.add(index)

    def _strings(
        self, value: Any, path: tuple[Hashable, ...], indexed: bool
    ) -> Iterator[tuple[tuple[Hashable, ...], _Slot]]:
        if isinstance(value, dict) and indexed:
            # An event's type tells a text's fragments from the event that repeats it whole.
            path = path or (str(value.get("type")),)
            owner = [key for key in value if key.endswith("index") or key == "thought"]
            path = (*path, *(f"{key}={value[key]}" for key in owner if value[key]))
        for key, item in _places(value):
            named = isinstance(key, str)
            if not isinstance(item, str):
                yield from self._strings(item, (*path, key) if named else path, indexed)
            elif item and not (named and (key in NAMING or self._fixed(key, item))):
                yield (*path, key if named else None), (value, key)

    def _edit_values(self, value: Any, name: str) -> bool:
        changed = False
        for key, item in _places(value):
            under = key if isinstance(key, str) else name
            if isinstance(item, dict | list):
                changed |= self._edit_values(item, under)
            elif item is not None and not isinstance(item, bool):
                fixed = self._fixed(under, item) or (id(value), key) in self._joined
                new = self._editor.scalar(under, item, fixed=fixed)
                if new is not item and new != item:
                    value[key], changed = new, True
        if isinstance(value, dict):
            keys = [self._editor.scalar("", key, fixed=self._fixed("", key)) for key in value]
            if keys != list(value):
                items = list(zip(keys, value.values(), strict=True))
                value.clear()
                for key, item in items:  # keys that have become the same must not swallow values
                    value[f"{key}{len(value)}" if key in value else key] = item
                changed = True
        return changed


# The strings under these keys say what a thing is. None is a fragment, or the app's own words.
NAMING = frozenset(
    """
    id call_id tool_call_id tool_use_id item_id previous_response_id responseId type role object
    model modelVersion name status finish_reason finishReason stop_reason system_fingerprint
    obfuscation signature thoughtSignature thought_signature encrypted_content
    """.split()
)


def _are_whole(pieces: list[str]) -> bool:
    """Say whether each piece is a whole JSON object, as when each event holds a whole call."""
    return all(piece.startswith("{") and parsed(values.encode(piece)) for piece in pieces)


def _places(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, dict):
        return list(value.items())
    return list(enumerate(value)) if isinstance(value, list) else []


def _drop_tokens(value: Any) -> bool:
    """Remove log probabilities, which would spell out a secret token by token."""
    dropped = False
    for key, item in _places(value):
        if str(key).startswith("logprobs") and item and isinstance(item, dict | list):
            value[key], dropped = type(item)(), True
        else:
            dropped |= _drop_tokens(item)
    return dropped


def leaves(document: Any) -> set[Any]:
    """Collect a document's keys, strings and numbers."""
    found: set[Any] = set()
    waiting = [document]
    while waiting:
        value = waiting.pop()
        if type(value) is dict:
            found.update(value)
            waiting += value.values()
        elif type(value) is list:
            waiting += value
        else:
            found.add(value)
    return found


def laid_out(body: bytes) -> bytes:
    """Indent a JSON object, so that people can review it. Anything else stays as it is."""
    try:
        if isinstance(document := parsed(body), dict):
            return values.encode(_indented(document, "\n") + "\n")
    except (ValueError, RecursionError):
        pass
    return body


def _indented(value: Any, margin: str) -> str:
    """Write what `json.dumps` does with an indent of 2, in a third of its time."""
    if not value or not isinstance(value, dict | list):
        return (
            repr(value)
            if type(value) is int
            else "null"
            if value is None
            else _STRICT.encode(value)
        )
    inner = margin + "  "
    if isinstance(value, list):
        return f"[{inner}{f',{inner}'.join([_indented(item, inner) for item in value])}{margin}]"
    rows = [
        f"{_quoted(key)}: {_quoted(item) if type(item) is str else _indented(item, inner)}"
        for key, item in value.items()
    ]
    return f"{{{inner}{f',{inner}'.join(rows)}{margin}}}"
