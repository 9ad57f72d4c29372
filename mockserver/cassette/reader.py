"""Opening cassettes: ours, vcrpy's in its three forms, Ruby VCR's, go-vcr's and HAR files."""

from __future__ import annotations

import base64
import re
from pathlib import Path
from typing import Any

from tooldrill.mockserver import dialects
from tooldrill.mockserver.support import limits, sse, values
from tooldrill.mockserver.support.errors import FileError
from tooldrill.mockserver.support.values import as_dict, as_list, as_str, dicts
from tooldrill.mockserver.support.yamlfile import LFS_POINTER, Document, read_bytes

from . import bodies
from .interactions import END, FORMAT, JOURNAL, Cassette, Interaction

_LISTS = ("interactions", "http_interactions")


def read(path: str, content: bytes | None = None) -> Document:
    """Parse a scenario or a cassette. Pass `content` for a pipe, which cannot be read twice."""
    content = read_bytes(path, limits.CASSETTE_BYTES) if content is None else content
    if len(content) > limits.SCENARIO_BYTES and not any(
        word in content[: 2**16] for word in (b"interactions", b'"log"')
    ):
        raise FileError(path, f"is over the limit of {limits.SCENARIO_BYTES >> 20} MiB")
    if path.endswith(JOURNAL) and not content.startswith(LFS_POINTER):
        # Git may have given it other line ends.
        whole = content.replace(b"\r\n", b"\n").rpartition(b"\n" + END)[0]
        content = whole + b"\n" if whole else b"interactions: []"
    return Document(path, content)


def is_cassette(document: Document) -> bool:
    top = as_dict(document.data)
    return any(key in top for key in _LISTS) or "entries" in as_dict(top.get("log"))


def load(path: str) -> Cassette:
    return build(read(path))


def patterns_in(path: Path) -> int:
    """Read how many redact patterns a cassette was recorded with, even if it is damaged."""
    try:
        with path.open("rb") as file:
            head = file.read(2**16).partition(b"\ninteractions:")[0]
    except OSError:
        return 0
    return int(found[1]) if (found := re.search(rb"\n    patterns: (\d{1,9})", head)) else 0


def build(document: Document) -> Cassette:
    if not is_cassette(document):
        raise FileError(document.path, "is not a cassette: it has no `interactions`")
    top = document.data
    ours = as_dict(as_dict(top.get("metadata")).get("tooldrill"))
    if str(ours.get("format", FORMAT)) != str(FORMAT):
        cause = f"this release reads cassette format {FORMAT}, not {ours['format']!r}"
        raise FileError(document.path, cause)
    where = next(([key] for key in _LISTS if key in top), ["log", "entries"])
    entries = top[where[0]] if len(where) == 1 else top["log"]["entries"]
    if not isinstance(entries, list):
        raise FileError(document.path, f"`{where[-1]}` must be a list", document.line(where))
    interactions, room = [], limits.CASSETTE_BYTES
    for index, entry in enumerate(entries):
        try:
            interactions.append(_interaction(as_dict(entry), ours=bool(ours)))
            if (room := room - len(interactions[-1].response) - len(interactions[-1].request)) < 0:
                raise ValueError(f"the bodies unpack to over {limits.CASSETTE_BYTES >> 20} MiB")
        except ValueError as error:
            line = document.line([*where, index])
            raise FileError(document.path, f"exchange {index + 1}: {error}", line) from None
    upstreams: dict[str, Any] = {dialects.DEFAULT.provider.name: ours.get("upstream")}
    upstreams.update(as_dict(ours.get("upstreams")))
    return Cassette(
        document.path,
        interactions,
        as_str(ours.get("prompt")) or None,
        {name: url for name, url in upstreams.items() if as_str(url)},
        ours["patterns"] if type(ours.get("patterns")) is int else 0,
    )


def _interaction(entry: dict[str, Any], *, ours: bool) -> Interaction:
    request, response = as_dict(entry.get("request")), as_dict(entry.get("response"))
    uri = as_str(request.get("uri") or request.get("url"))
    # In go-vcr's files `status` is the whole status line, and `code` the number.
    status = response.get("status_code", response.get("code", response.get("status")))
    status = status.get("code") if isinstance(status, dict) else status
    status = int(status) if isinstance(status, str) and status.isdecimal() else status
    if not uri:
        raise ValueError("the request has no `uri`")
    if type(status) is not int:
        raise ValueError("the response has no status code")
    asked, answered = _headers(request), _headers(response)
    method = as_str(request.get("method")).upper() or "POST"
    if not (method.isascii() and method.replace("-", "").isalpha()):
        raise ValueError(f"{method!r} is no HTTP method")
    found = Interaction(method, uri, _body(request), status, _body(response), asked, answered)
    found.asked, found.checkout = as_str(entry.get("asked")), as_str(entry.get("checkout"))
    found.request = _decoded(found.request, asked, of_model=found.asks_model)
    found.response = _decoded(found.response, answered, of_model=found.asks_model)
    if not ours and b"retry:" in found.response and found.asks_model:
        found.response = _without_retry(found.response)
    return found


def _without_retry(body: bytes) -> bytes:
    """Remove a stream's `retry` fields, which an SDK would take for empty events."""
    if not sse.is_stream(body):
        return body
    return b"".join(line for line in body.splitlines(True) if not line.startswith(b"retry:"))


def _decoded(body: bytes, headers: dict[str, str], *, of_model: bool) -> bytes:
    """Decompress a body, unless it is a compressed file. Some recorders drop the header."""
    encoding = headers.get("content-encoding", "")
    if encoding or of_model or headers.get("content-type", "").startswith("application/json"):
        return bodies.unpacked(body, encoding)
    return body


def _headers(side: dict[str, Any]) -> dict[str, str]:
    given = side.get("headers")
    pairs = as_dict(given).items() or [(h.get("name"), h.get("value")) for h in dicts(given)]
    return {str(name).lower(): str((as_list(value) or [value])[0]) for name, value in pairs}


def _body(side: dict[str, Any]) -> bytes:
    if "parsed_body" in side:
        try:
            return values.encode(values.dumps(side["parsed_body"]))
        except TypeError:
            raise ValueError("`parsed_body` holds binary data") from None
    body = next((side[key] for key in ("body", "content", "postData") if side.get(key)), b"")
    if isinstance(body, dict):
        if body.get("base64_string") or body.get("encoding") == "base64":
            return base64.b64decode(as_str(body.get("base64_string") or body.get("text")))
        pickled = as_list(body.get("state") or body.get("args"))[:1]
        body = pickled[0] if pickled else body.get("string") or body.get("text")
    parts = body if isinstance(body, list) else [body or b""]
    return b"".join(p if isinstance(p, bytes) else values.encode(str(p)) for p in parts)
