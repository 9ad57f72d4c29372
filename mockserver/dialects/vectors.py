"""Embeddings that are good enough to retrieve with: texts that share words are closer."""

from __future__ import annotations

import hashlib
import math
import re
import struct

from tooldrill.mockserver.support import values

_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")  # Chinese and Japanese have no spaces
_PLACES = struct.Struct("<16I")  # each word has a part in so many of the dimensions
_ORDER_WEIGHT = 0.1  # of the whole text, so that no two texts get one vector


def embedding(given: str | list[int], size: int) -> list[float]:
    """Make a vector of length 1, to which each word adds a few dimensions picked by its hash."""
    words = _WORD.findall(values.folded(given).casefold()) if isinstance(given, str) else given
    weights = {**{f"word {word}": 1.0 for word in words}, f"whole {given}": _ORDER_WEIGHT}
    vector = [0.0] * size
    for feature, weight in weights.items():
        for number in _PLACES.unpack(hashlib.blake2b(values.encode(feature)).digest()):
            vector[(number >> 1) % size] += weight if number & 1 else -weight
    length = math.hypot(*vector)
    return [part / length for part in vector] if length else [1.0, *vector[1:]]
