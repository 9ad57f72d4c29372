"""A cassette's text: its head, and its entries one by one."""

from __future__ import annotations

import base64
import json
import re
import textwrap
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any

from vcr.request import Request
from vcr.serialize import CASSETTE_FORMAT_VERSION, serialize
from vcr.serializers import yamlserializer

from tooldrill.mockserver.support import yamlfile

from .interactions import END, FORMAT, Cassette, Interaction

# What YAML must have as an escape: controls, and all that it takes for a line's end.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_PLACE = re.compile(r"^( +)(body|string): (REQUEST|RESPONSE)$", re.MULTILINE)
_LIST = re.compile(rb"^interactions:[ \r]*\n(.*?)(?=^[A-Za-z]|\Z)", re.MULTILINE | re.DOTALL)
_ANCHOR = re.compile(rb"[:-] [&*]\w+\s")


def head(**about: Any) -> bytes:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    ours = {"format": FORMAT, "recorded_at": now, **{k: v for k, v in about.items() if v}}
    top = {"version": CASSETTE_FORMAT_VERSION, "metadata": {"tooldrill": ours}}
    return f"{yamlfile.dump(top)}interactions:\n".encode()


def entry(each: Interaction) -> bytes:
    """Write an exchange with vcrpy, and then put its bodies in.

    vcrpy would escape all that is not ASCII and fold the lines, which nobody can review.
    """
    request = Request(
        each.method, each.uri, each.request and b"REQUEST" or None, each.request_headers
    )
    known = each.status in list(HTTPStatus)
    response = {
        "headers": {name: [value] for name, value in each.headers.items()},
        "body": {"string": b"RESPONSE"},
        "status": {"code": each.status, "message": known and HTTPStatus(each.status).phrase or ""},
    }
    text = serialize({"requests": [request], "responses": [response]}, yamlserializer)
    listed = _LIST.search(text.encode())
    assert listed is not None
    ours = {key: value for key in ("asked", "checkout") if (value := getattr(each, key))}
    added = textwrap.indent(yamlfile.dump(ours), "  ") if ours else ""

    def body(place: re.Match[str]) -> str:
        content = each.request if place[3] == "REQUEST" else each.response
        return f"{place[1]}{place[2]}: {_scalar(content, place[1] + '  ')}"

    return (_PLACE.sub(body, listed[1].decode()) + added).encode() + END


def _scalar(content: bytes, indent: str) -> str:
    try:
        text = content.decode()
    except UnicodeDecodeError:
        return "!!binary " + _block(base64.encodebytes(content).decode(), indent)
    if "\n" in text and not text[0].isspace() and not _UNPRINTABLE.search(text):
        return _block(text, indent)
    quoted = json.dumps(text, ensure_ascii=False)
    quoted = _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", quoted)
    # A backslash at a line's end joins it to the next, so a stream still reads event by event.
    return re.sub(r'(?<=\\r\\n)(?=[^\s\\"])', lambda _: f"\\\n{indent}", quoted)


def _block(text: str, indent: str) -> str:
    ending = "+" if text.endswith("\n\n") else "" if text.endswith("\n") else "-"
    lines = text.removesuffix("\n").split("\n")
    return "\n".join([f"|{ending}", *[line and indent + line for line in lines]])


def entries_in(content: bytes, cassette: Cassette) -> dict[Interaction, bytes]:
    """Split a file into each exchange's own bytes, if it is laid out as vcrpy does it."""
    found = _LIST.search(content)
    first, *entries = re.split(rb"^(?=- )", found[1] if found else b"", flags=re.MULTILINE)
    if first.strip() or len(entries) != len(cassette.interactions):
        return {}
    ours = bool(cassette.upstreams)
    return {
        each: text
        if ours and END.strip() in text[-100:]
        else text.removesuffix(b"\n") + b"\n" + END
        for each, text in zip(cassette.interactions, entries, strict=True)
        if ours or not _ANCHOR.search(text)  # which another entry may need, or hold
    }
