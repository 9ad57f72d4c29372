"""Carries an app's values to tooldrill, which lacks the app's classes.

None of the app's code runs for this, not even a `__repr__`, and none of its objects is kept.
"""

from __future__ import annotations

import contextlib
import io
import pickle
from types import MemberDescriptorType
from typing import Any, NoReturn

from . import wire

_PLAIN = (type(None), bool, int, float, str, bytes, list, tuple, dict, set, frozenset)
# The classes of these modules hold one value, and their text is safe to ask for.
_QUOTABLE = {
    *("datetime", "decimal", "fractions", "ipaddress", "pathlib", "uuid"),
    *("pathlib._local", "pydantic.networks", "pydantic_core._pydantic_core"),
}
_MOST_OPENED = 50  # objects whose fields are carried. A framework's context leads to thousands


def dumps(record: Any) -> bytes:
    with contextlib.suppress(RuntimeError):  # too deep, or another thread changed a field
        return _Writer(_MOST_OPENED).written(record)
    return _Writer(0).written(record)


def loads(data: bytes) -> Any:
    return _Reader(io.BytesIO(data)).load()


class _Writer(pickle.Pickler):
    def __init__(self, most_opened: int) -> None:
        self._data = io.BytesIO()
        super().__init__(self._data, wire.PROTOCOL)
        self._most_opened = most_opened
        self._opened: set[int] = set()

    def written(self, record: Any) -> bytes:
        self.dump(record)
        return self._data.getvalue()

    def persistent_id(self, value: Any) -> Any:
        """Describe an object by its class's name, its texts, its fields and its plain value."""
        kind = type(value)
        if kind in _PLAIN:
            return None
        if kind.__module__ in _QUOTABLE:
            return kind.__name__, (repr(value), str(value)), {}, None
        plain, fields = _as_plain(value), {}
        if plain is None and id(value) not in self._opened:
            if len(self._opened) < self._most_opened:
                self._opened.add(id(value))
                fields = _fields(value)
        return kind.__name__, None, fields, plain


def _fields(value: Any) -> dict[str, Any]:
    if issubclass(type(value), BaseException):
        return {"args": vars(BaseException)["args"].__get__(value)}
    found: dict[str, Any] = {}
    for base in type(value).__mro__:
        for name, slot in vars(base).items():
            is_store = name == "__dict__" and type(slot).__name__.endswith("_descriptor")
            if is_store or type(slot) is MemberDescriptorType:
                with contextlib.suppress(AttributeError):  # an empty slot
                    found.update(slot.__get__(value) if is_store else {name: slot.__get__(value)})
    # An enum keeps its value under a private name.
    return {k: v for k, v in found.items() if k == "_value_" or not str(k).startswith("_")}


def _as_plain(value: Any) -> Any:
    """Return what an enum, a named tuple or an ordered dict holds."""
    kind = type(value)
    if issubclass(kind, dict):
        return dict(dict.items(value))
    for base, exact in ((str, str.__str__), (int, int.__int__), (float, float.__float__)):
        if issubclass(kind, base):
            return exact(value)
    return next(
        (base(base.__iter__(value)) for base in (list, tuple) if issubclass(kind, base)), None
    )


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError("a record holds only plain values")

    def persistent_load(self, description: Any) -> Any:
        """Make an object that prints like the app's, and that JSON cannot encode either."""
        name, texts, fields, plain = description
        if plain is not None:
            return type(name, (type(plain),), {})(plain)
        shown = ", ".join(f"{key.strip('_')}={value!r}" for key, value in fields.items())
        as_repr, as_str = texts or (f"{name}({shown})",) * 2
        return type(name, (), {"__repr__": lambda _: as_repr, "__str__": lambda _: as_str})()
