"""Reading the files that our code inside a command has written."""

from __future__ import annotations

import contextlib
import io
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from tooldrill.harness.spy.hooks import ToolRun


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError("a record holds only plain values")

    def persistent_load(self, description: Any) -> Any:
        """A likeness of one of the app's objects: it reads the same, and is no plain value."""
        name, as_repr, as_str, plain = description
        texts = {"__repr__": as_repr, "__str__": as_str}
        methods = {
            key: lambda _, text=text: text for key, text in texts.items() if text is not None
        }
        if plain is not None:
            return type(name, (type(plain),), methods)(plain)
        return type(name, (), {"__repr__": lambda _: f"<{name}>", **methods})()


def read(file: Path) -> Iterator[Any]:
    """The last record may be torn, where the app was killed."""
    data = io.BytesIO(file.read_bytes() if file.exists() else b"")
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield _Reader(data).load()


def tool_runs(file: Path) -> list[ToolRun]:
    """Each as it was last written, in the order of starting."""
    latest = {(process, fields["number"]): fields for process, fields in read(file)}
    return [ToolRun(**fields) for fields in latest.values()]
