"""Ids in the real API's formats."""

from __future__ import annotations

import os

_ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
_TO_ALPHABET = bytes(_ALPHABET[byte % len(_ALPHABET)] for byte in range(256))


def letters(length: int) -> str:
    # Not `random`: tests seed it, and would get the same ids twice.
    return os.urandom(length).translate(_TO_ALPHABET).decode()


def call_id() -> str:
    return f"call_{letters(24)}"


def chat_id() -> str:
    return f"chatcmpl-{letters(29)}"


def item_id(prefix: str) -> str:
    return f"{prefix}_{os.urandom(25).hex()}"


def request_id() -> str:
    return f"req_{os.urandom(16).hex()}"
