"""What a model's name says about its replies."""

from __future__ import annotations

import re

_ALWAYS_REASONS = re.compile(r"(o\d|gpt-5(-mini|-nano|-codex|-pro)?(-\d|$))")
_VERSION = re.compile(r"gpt-(\d)(?:\.(\d{1,2}))?(?!\d)")


def _version(model: str) -> tuple[int, int]:
    found = _VERSION.match(model)
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def usual_effort(model: str) -> str | None:
    """How hard it reasons when the request does not say. None for one that cannot."""
    if _ALWAYS_REASONS.match(model) or _version(model) >= (5, 5):
        return "medium"
    return "none" if _version(model) > (5, 0) else None


def has_phases(model: str) -> bool:
    return _version(model) >= (5, 4) or model.startswith("gpt-5.3-codex")
