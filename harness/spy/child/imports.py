"""Which libraries a run imports, and which of them must be imported anew each time."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from . import wire

_INSTALLED = re.compile(r"(?:site|dist)-packages[\\/](\w+)")
_STANDARD = os.path.dirname(os.__file__)


def modules_being_imported(frame: Any) -> Iterator[str]:
    while frame:
        if frame.f_code.co_name == "<module>":
            yield str(frame.f_globals.get("__name__"))
        frame = frame.f_back


class Imports:
    """Sits first among Python's finders, where it finds nothing and notes each name."""

    def __init__(self) -> None:
        self.own: Collection[str] = ()  # the installed packages that are the app itself
        self._path = tuple(os.path.join(entry, "") for entry in sys.path if entry)
        self._names: dict[str, None] = {}  # in the order in which their imports began
        self._afresh: set[str] = set()

    def is_own(self, file: str) -> bool:
        """Whether this is the app's code, which for an installed app is among the libraries."""
        installed = _INSTALLED.findall(file)
        if installed:
            return installed[-1] in self.own
        return not file.startswith((_STANDARD + os.sep, "<frozen"))

    def follow(self, varying: Iterable[str]) -> None:
        sys.meta_path.insert(0, self)
        environ: Any = os.environ
        watched = _Variables(
            environ._data, set(map(os.fsencode, varying)), self._afresh, self._is_library
        )
        environ._data = os.environb._data = watched  # type: ignore[attr-defined]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        self._names[name] = None

    def invalidate_caches(self) -> None:
        pass

    def report(self, file: str, process: int) -> None:
        if os.getpid() != process:
            return
        libraries: list[str] = []
        afresh = set(self._afresh)
        for name in list(self._names):
            module = sys.modules.get(name)
            if module is not None:
                (libraries.append if self._is_library(module) else afresh.add)(name)
        with contextlib.suppress(OSError):
            wire.append(file, (libraries, afresh))

    def _is_library(self, module: Any) -> bool:
        try:
            known = object.__getattribute__(module, "__dict__")  # a lazy module must not wake up
        except AttributeError:
            return False
        file = known.get("__file__") or next(iter(known.get("__path__") or ()), None)
        if file is None:  # built in, or a main module with no file
            return bool(known.get("__name__") != "__main__")
        # One on a path that the app adds would not be found before the app runs.
        return bool(file.startswith(self._path) and not self.is_own(file))


class _Variables(dict):  # type: ignore[type-arg]
    """The store behind `os.environ`. It notes the modules that read what a template would lack."""

    def __init__(
        self,
        first: dict[bytes, bytes],
        varying: set[bytes],
        readers: set[str],
        is_library: Callable[[Any], bool],
    ) -> None:
        super().__init__(first)
        self._first, self._varying, self._readers = first, varying, readers
        self._is_library = is_library
        self._listed: set[bytes] = set()

    def __iter__(self) -> Iterator[bytes]:
        self._listed = set(self._varying)  # to go through them all is not to ask for the prompt
        return super().__iter__()

    def __setitem__(self, name: bytes, value: bytes) -> None:
        super().__setitem__(name, value)
        # What a library sets as it is imported, it also sets in the template.
        importing = sys.modules.get(next(modules_being_imported(sys._getframe(1)), ""))
        if self._is_library(importing):
            self._first[name] = value

    def __getitem__(self, name: bytes) -> Any:
        if name in self._listed:
            self._listed.discard(name)
        elif name in self._varying or self.get(name) != self._first.get(name):
            self._readers.update(modules_being_imported(sys._getframe(1)))
        return super().__getitem__(name)
