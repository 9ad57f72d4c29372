"""Replaying a cassette in another checkout, where the absolute paths in its results differ."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from tooldrill.mockserver.support.edits import Edit, applied, merged

from . import bodies

_MARKERS = ((".git",), ("pyproject.toml", "package.json", "pytest.ini", "setup.cfg", "go.mod"))


def of(cassette: str | Path) -> str:
    """Return the folder of the project that holds a cassette, or else of the current project."""
    here = Path.cwd()
    for start in (Path(cassette).resolve().parent, here):
        for names in _MARKERS:
            for folder in (start, *start.parents):
                if folder.parent != folder and any((folder / name).exists() for name in names):
                    return str(folder)
    return str(here) if here.parent != here else ""


def is_in(body: bytes, folder: str) -> bool:
    parts = re.findall(r"[\w-]+", folder, re.ASCII)  # which no escape changes
    return (
        bool(folder) and all(p.encode() in body for p in parts) and moved(body, folder, "") != body
    )


def moved(body: bytes, old: str, new: str, kind: bodies.Kind = "file") -> bytes:
    """Return the body with the folder `new` wherever a path starts with `old`."""
    return bodies.edited(body, _Mover(old, new), lambda key, value: False, kind)


class _Mover:
    hides = False

    def __init__(self, old: str, new: str) -> None:
        # A result is often JSON itself, with escapes for backslashes and for what is not ASCII.
        self._forms = {json.dumps(old)[1:-1]: json.dumps(new)[1:-1], old: new}

    def edits(self, text: str) -> list[Edit]:
        return merged(
            Edit(*found.span(), new)
            for old, new in self._forms.items()
            if old in text
            for found in re.finditer(
                rf"(?:(?<![\w.-])|(?<=\\[nt])){re.escape(old)}(?![\w-]|\.\w)", text
            )
        )

    def scalar(self, key: str, value: Any, *, fixed: bool) -> Any:
        return applied(value, self.edits(value)) if isinstance(value, str) else value

    def binary(self, data: bytes) -> bytes:
        return data
