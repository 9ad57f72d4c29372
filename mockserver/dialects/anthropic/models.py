"""What tooldrill knows of Anthropic's models, by their names.

Each fact holds from one version on, so it also covers models that come out later. A name that we
cannot read is held to no model's rules.
"""

from __future__ import annotations

import re

from tooldrill.mockserver.model import Wire

from . import frames

Version = tuple[int, int]

REFUSES_TEMPERATURE_WITH_TOP_P = (4, 1)
REFUSES_PREFILL = (4, 6)
REFUSES_SAMPLING_OPTIONS = (4, 7)
REFUSES_THINKING_BUDGET = (4, 7)
HIDES_THINKING = (4, 7)
TAKES_SYSTEM_MESSAGES = (4, 8)
THINKS_UNASKED = (5, 0)
# These came to each family at another version.
_REFUSES_FORCED_CALLS = {"fable": (5, 1), "mythos": (5, 1), "opus": (5, 5)}
_BINDS_THINKING = {"fable": (5, 1), "opus": (5, 5)}
# The shortest prefix that is cached, in tokens: by family, from each version on.
_CACHED_FROM_TOKENS = {
    "opus": {(4, 5): 4096, (4, 7): 2048, (4, 8): 1024, (5, 0): 512},
    "haiku": {(3, 0): 2048, (4, 5): 4096},
    "fable": {(5, 1): 512},
    "mythos": {(5, 1): 512},
}
_USUALLY_CACHED_FROM_TOKENS = 1024

_NAME = re.compile(r"claude-(?:([a-z]+)-)?(1?\d)(?!\d)(?:[-.](1?\d)(?!\d))?")
_PATH = re.compile(r"/models(?:/(.+?))?/?$")
_LISTED = ("claude-opus-5", "claude-sonnet-5", "claude-sonnet-4-6", "claude-haiku-4-5")


def _parts(model: str) -> tuple[str, Version] | None:
    found = _NAME.search(model)
    return (found[1] or "", (int(found[2]), int(found[3] or 0))) if found else None


def is_from(model: str, first: Version) -> bool:
    parts = _parts(model)
    return parts is not None and parts[1] >= first


def is_before(model: str, first: Version) -> bool:
    parts = _parts(model)
    return parts is not None and parts[1] < first


def _is_from_in_family(model: str, first: dict[str, Version]) -> bool:
    parts = _parts(model)
    return parts is not None and parts[0] in first and parts[1] >= first[parts[0]]


def refuses_forced_calls(model: str) -> bool:
    return _is_from_in_family(model, _REFUSES_FORCED_CALLS)


def binds_thinking(model: str) -> bool:
    """Say whether a signature may also cover all that came before its block."""
    return _is_from_in_family(model, _BINDS_THINKING)


def cached_from_tokens(model: str) -> int:
    steps = next((each for family, each in _CACHED_FROM_TOKENS.items() if family in model), {})
    reached = [tokens for first, tokens in steps.items() if is_from(model, first)]
    return reached[-1] if reached else _USUALLY_CACHED_FROM_TOKENS


def listing(path: str) -> Wire | None:
    """Answer with the list of models, or with any one model that is asked for."""
    if not (found := _PATH.search(path)):
        return None
    rest = {"created_at": "2026-01-01T00:00:00Z", "lifecycle": "active"}
    models = [
        {"type": "model", "id": name, "display_name": name, **rest}
        for name in ([found[1]] if found[1] else _LISTED)
    ]
    page = {"data": models, "has_more": False, "first_id": _LISTED[0], "last_id": _LISTED[-1]}
    return frames.plain(models[0] if found[1] else page)
