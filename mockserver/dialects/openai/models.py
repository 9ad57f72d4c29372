"""What tooldrill knows of OpenAI's models, by their names.

Each fact holds from one version on, so it also covers models that come out later.
"""

from __future__ import annotations

import re

_REASONING_IS_OPTIONAL = (5, 1)
_MESSAGES_HAVE_PHASES = (5, 4)
_CHAT_REFUSES_TOOLS_WITH_REASONING = (5, 4)
_REASONS_UNASKED = (5, 5)
_CHAT_REFUSES_TOOLS_BY_DEFAULT = (5, 6)

CACHED_FROM_TOKENS = 1024

_WITHOUT_CACHE = re.compile(r"gpt-(3|4(-|$))")
_ALWAYS_REASONS = re.compile(r"(o\d|gpt-5(-mini|-nano|-codex|-pro)?(-\d|$))")
# Azure leaves the dot out of some names, so gpt-35 and gpt-41 are not taken for versions.
_VERSION = re.compile(r"gpt-(1?\d)(?:\.(\d{1,2}))?(?!\d)")


def _version(model: str) -> tuple[int, int]:
    found = _VERSION.match(model)
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def usual_effort(model: str) -> str | None:
    """Return the effort that applies when a request names none, or None if it cannot reason."""
    if _ALWAYS_REASONS.match(model) or _version(model) >= _REASONS_UNASKED:
        return "medium"
    return "none" if _version(model) >= _REASONING_IS_OPTIONAL else None


def has_phases(model: str) -> bool:
    return _version(model) >= _MESSAGES_HAVE_PHASES or model.startswith("gpt-5.3-codex")


def refuses_tools_on_chat(model: str, effort: object) -> bool:
    """Say whether chat completions refuses function tools at this `reasoning_effort`."""
    if effort is None:
        return _version(model) >= _CHAT_REFUSES_TOOLS_BY_DEFAULT and "-chat" not in model
    return effort != "none" and _version(model) >= _CHAT_REFUSES_TOOLS_WITH_REASONING


def has_old_overflow_wording(model: str) -> bool:
    return model.startswith(("gpt-3", "gpt-4"))


def caches(model: str) -> bool:
    return not _WITHOUT_CACHE.match(model)
