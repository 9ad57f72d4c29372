"""What a model's name says of its habits. A name with no version counts as a current model's."""

from __future__ import annotations

import re
from functools import lru_cache

from tooldrill.mockserver.model import CallIds, Form

WITH_IDS = Form("gemini", "the Gemini API", CallIds("call_", 24))
WITHOUT_IDS = Form("gemini", "Gemini models before 3, whose calls have no ids")

_VERSION = re.compile(r"gemini-(\d{1,2})(?:\.(\d{1,2}))?(?:-|$)")


@lru_cache(maxsize=64)
def _version(model: str) -> tuple[int, int] | None:
    found = _VERSION.match(model)
    return (int(found[1]), int(found[2] or 0)) if found else None


def is_before(model: str, major: int, minor: int = 0) -> bool:
    version = _version(model)
    return version is not None and version < (major, minor)


def is_at_least(model: str, major: int, minor: int = 0) -> bool:
    """False for a name with no version, as `is_before` is."""
    version = _version(model)
    return version is not None and version >= (major, minor)


def form_of(model: str) -> Form:
    return WITHOUT_IDS if is_before(model, 3) else WITH_IDS


def signs(model: str) -> bool:
    return not is_before(model, 2, 5)
