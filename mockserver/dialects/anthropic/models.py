"""What a model's name says of it. A name that we cannot read is held to no model's rules."""

from __future__ import annotations

import re

from tooldrill.mockserver.model import Wire

from . import frames

_NAME = re.compile(r"claude-(?:([a-z]+)-)?(\d)(?!\d)(?:[-.](\d)(?!\d))?")
_PATH = re.compile(r"/models(?:/(.+?))?/?$")
_LISTED = ("claude-opus-5", "claude-sonnet-5", "claude-sonnet-4-6", "claude-haiku-4-5")
_FIRST_STRICT = {"fable": (5, 1), "opus": (5, 5)}

Version = tuple[int, int]


def _parts(model: str) -> tuple[str, Version] | None:
    found = _NAME.search(model)
    return (found[1] or "", (int(found[2]), int(found[3] or 0))) if found else None


def is_from(model: str, first: Version) -> bool:
    parts = _parts(model)
    return parts is not None and parts[1] >= first


def is_before(model: str, first: Version) -> bool:
    parts = _parts(model)
    return parts is not None and parts[1] < first


def refuses_forced_calls(model: str) -> bool:
    return _parts(model) in list(_FIRST_STRICT.items())


def binds_thinking(model: str) -> bool:
    """Whether a signature may also cover all that came before its block."""
    return any(name in model and is_from(model, first) for name, first in _FIRST_STRICT.items())


def listing(path: str) -> Wire | None:
    """The list of models, or any one model that is asked for."""
    if not (found := _PATH.search(path)):
        return None
    rest = {"created_at": "2026-01-01T00:00:00Z", "lifecycle": "active"}
    models = [
        {"type": "model", "id": name, "display_name": name, **rest}
        for name in ([found[1]] if found[1] else _LISTED)
    ]
    page = {"data": models, "has_more": False, "first_id": _LISTED[0], "last_id": _LISTED[-1]}
    return frames.plain(models[0] if found[1] else page)
