"""Random ids."""

from __future__ import annotations

import os

_ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
_TO_ALPHABET = bytes(_ALPHABET[byte % len(_ALPHABET)] for byte in range(256))


def letters(length: int) -> str:
    # Not `random`: tests seed it, and would get the same ids twice.
    return os.urandom(length).translate(_TO_ALPHABET).decode()


def hexadecimal(length: int) -> str:
    return os.urandom(length // 2).hex()
