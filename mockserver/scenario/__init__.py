"""Scenarios: the model's side of a conversation, as a file or as data."""

from __future__ import annotations

import os
from typing import Any

from tooldrill.mockserver.support import limits
from tooldrill.mockserver.support.yamlfile import Document, read_bytes

from .builder import build
from .keys import json_schema
from .matcher import Matcher
from .references import BadReference, escape, fill
from .script import UNSET, CallSpec, FaultSpec, Place, Scenario, Step
from .writer import dump

__all__ = [
    "UNSET",
    "BadReference",
    "CallSpec",
    "FaultSpec",
    "Matcher",
    "Place",
    "Scenario",
    "Step",
    "build",
    "dump",
    "escape",
    "fill",
    "json_schema",
    "load",
]


def load(path: str | os.PathLike[str], /, **keys: Any) -> Scenario:
    """Read a scenario's file. `keys` override the keys at its top."""
    document = Document(os.fspath(path), read_bytes(os.fspath(path), limits.SCENARIO_BYTES))
    return build(document.data, document.path, document, keys)
