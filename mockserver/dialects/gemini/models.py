"""What tooldrill knows of Gemini's models, by their names.

Each fact holds from one version on, so it also covers models that come out later. A name with no
version gets the replies of a current model, and none of the refusals that depend on the model.
"""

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


def _is_before(model: str, major: int, minor: int = 0) -> bool:
    version = _version(model)
    return version is not None and version < (major, minor)


def _is_at_least(model: str, major: int, minor: int = 0) -> bool:
    version = _version(model)
    return version is not None and version >= (major, minor)


def form_of(model: str) -> Form:
    return WITHOUT_IDS if _is_before(model, 3) else WITH_IDS


def signs_calls(model: str) -> bool:
    return not _is_before(model, 2, 5)


def signs_answers(model: str) -> bool:
    return not _is_before(model, 3)


def finishes_in_own_chunk(model: str) -> bool:
    return not _is_before(model, 3)


def demands_signatures(model: str) -> bool:
    return _is_at_least(model, 3)


def reads_references(model: str) -> bool:
    """Say whether it takes a `$ref` in a function's response for the name of a file."""
    return _is_at_least(model, 3)


def may_refuse_text_after_responses(model: str) -> bool:
    return _is_at_least(model, 3)


def may_refuse_json_with_tools(model: str) -> bool:
    return _is_before(model, 3)


def refuses_prefill(model: str) -> bool:
    return _is_at_least(model, 3, 8)


def cached_from_tokens(model: str) -> int | None:
    """Return the length of the shortest prefix that it caches unasked, if it caches any."""
    if _is_before(model, 2, 5):
        return None
    return 2048 if _is_before(model, 3) else 4096
