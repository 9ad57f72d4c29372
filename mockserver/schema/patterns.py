"""A string for a schema's `pattern`."""

from __future__ import annotations

import random
import re
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any


def example(schema: dict[str, Any]) -> str | None:
    shortest, longest = schema.get("minLength", 0), schema.get("maxLength", 10_000)
    # Hypothesis objects to a search inside a user's own @given test, which it knows by thread.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(_find, schema["pattern"], shortest, longest).result()


@lru_cache(maxsize=256)
def _find(pattern: str, shortest: int, longest: int) -> str | None:
    from hypothesis import errors, find, settings, strategies

    printable = strategies.characters(min_codepoint=32, max_codepoint=126)
    quick = settings(database=None, max_examples=200)
    try:
        strings = strategies.from_regex(pattern, fullmatch=True, alphabet=printable)
        return find(
            strings,
            lambda text: max(shortest, 1) <= len(text) <= longest,
            settings=quick,
            random=random.Random(0),
        )
    except (re.error, errors.HypothesisException):
        return None
