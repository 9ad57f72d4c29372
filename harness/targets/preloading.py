"""Puts the guard into the Python and Node processes of an app, and reads what it has stopped."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from .preload import startup
from .preload.process import RULES_VARIABLE

_PYTHON_FOLDER = os.path.dirname(os.path.abspath(startup.__file__))
_NODE_FILE = os.path.join(os.path.dirname(_PYTHON_FOLDER), "guard.cjs")
_NODE_OPTION = f"--require {json.dumps(_NODE_FILE, ensure_ascii=False)}"
LOADERS = {"PYTHONPATH": _PYTHON_FOLDER, "NODE_OPTIONS": _NODE_OPTION}  # that load the guard


class Log:
    """The connections that were stopped inside other processes. The first one creates the file."""

    def __init__(self) -> None:
        self._path = Path(tempfile.gettempdir(), f"tooldrill-stopped-{os.urandom(12).hex()}")
        self._read = 0

    def variable(self, rules: Mapping[str, Any]) -> dict[str, str]:
        """Return the variable that tells a process what to stop, and to write it here."""
        return {RULES_VARIABLE: json.dumps({**rules, "log": str(self._path)})}

    def take(self) -> list[tuple[str, int, str]]:
        """Return each new host and port, with the variable that the app had set to it, if any."""
        lines: list[bytes] = []
        with suppress(FileNotFoundError):
            lines = self._path.read_bytes().split(b"\n")[self._read : -1]
        self._read += len(lines)
        return [tuple(json.loads(line)) for line in dict.fromkeys(lines)]

    def close(self) -> None:
        self._path.unlink(missing_ok=True)


def loaders(env: Mapping[str, str]) -> dict[str, str]:
    """Return the values of PYTHONPATH and NODE_OPTIONS that load the guard, given `env`."""
    path, options = env.get("PYTHONPATH", ""), env.get("NODE_OPTIONS", "")
    if _PYTHON_FOLDER not in path.split(os.pathsep):
        # The spy's folder stays first. The user's come last, since their `sitecustomize` would
        # hide ours.
        users = os.environ.get("PYTHONPATH", "")
        users = users if path.endswith(users) else path
        spys = path.removesuffix(users).removesuffix(os.pathsep)
        path = os.pathsep.join(filter(None, [spys, _PYTHON_FOLDER, users]))
    if _NODE_OPTION not in options:
        options = f"{_NODE_OPTION} {options}".strip()
    return {"PYTHONPATH": path, "NODE_OPTIONS": options}
