"""Thought signatures: opaque bytes that come with a reply, and must go back with a call.

Ours carry a mark and a checksum, so they can be checked with no memory of having issued them.
"""

from __future__ import annotations

import base64
import binascii
import os
import re
import zlib
from typing import Any

# In base64 it has a + and a /, so that an app which mixes the two alphabets up always shows it.
_MARK = base64.b64decode("Et+/tooldril")
_RANDOM_BYTES = 24
_PLACEHOLDERS = (b"skip_thought_signature_validator", b"context_engineering_is_the_way_to_go")
_BASE64 = re.compile(r"[A-Za-z0-9+/_\s-]*=*\s*")


def _sealed(content: bytes) -> bytes:
    return content + zlib.crc32(content).to_bytes(4)


def new() -> str:
    return base64.b64encode(_sealed(_MARK + os.urandom(_RANDOM_BYTES))).decode()


def is_base64(signature: Any) -> bool:
    """Accept either alphabet of base64, with or without padding."""
    return isinstance(signature, str) and bool(_BASE64.fullmatch(signature))


def _decoded(text: bytes) -> bytes:
    try:
        return base64.urlsafe_b64decode(text + b"==")
    except binascii.Error:  # one character is left over
        return base64.urlsafe_b64decode(re.sub(rb"[^\w+/-]", b"", text)[:-1])


def is_corrupted(signature: str, *, of_our_call: bool) -> bool:
    """Say whether it surely differs from what was issued. We cannot check another server's."""
    text = signature.encode()
    content = _decoded(text)
    if content.startswith(_MARK):
        return content != _sealed(content[:-4])
    if text in _PLACEHOLDERS or content in _PLACEHOLDERS:
        return False
    encoded_twice = content.startswith((base64.b64encode(_MARK), base64.urlsafe_b64encode(_MARK)))
    return encoded_twice or of_our_call
