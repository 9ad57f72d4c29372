"""Checking a value against the table of shapes, which `dev.py shapes` makes.

A shape maps each JSON type that it allows to that type's limits, and an empty one allows anything.
Shapes name each other by their place in the table. An object has `fields`, `required` and perhaps
`values` for further keys; or it is a union, whose `tag` picks one of its `kinds`.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from tooldrill.mockserver.model import ApiError

from .rule import empty, missing, too_long, unknown, wrong_type

_Limits = dict[str, Any]
_TYPES = {str: "string", dict: "object", list: "array", bool: "boolean"}
_WORDS = {"string": "a string", "object": "an object", "array": "an array", "boolean": "a boolean"}
_ANY_TEXT: _Limits = {"string": {}}
# The SDKs' helpers and streams leave these in what an app echoes, and the real API takes them.
_ECHOED = {"index", "name", "parsed", "parsed_arguments", "reasoning_content"}
_ENOUGH = 200  # errors in one request


@cache
def _table() -> dict[str, Any]:
    table: dict[str, Any] = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    return table


def parameters(api: str) -> dict[str, int]:
    """Return the shape of each of a request's top-level parameters."""
    fields: dict[str, int] = _table()["shapes"][_table()[api]]["object"]["fields"]
    return fields


class Walk:
    """Gathers what is wrong with values. A null counts as left out, as SDKs send many."""

    def __init__(self, api: str) -> None:
        self.errors: list[ApiError] = []
        self._shapes: list[_Limits] = _table()["shapes"]
        self._parameters = parameters(api)

    def parameter(self, key: str, value: Any) -> None:
        if value is not None and key in self._parameters:
            self._value(self._shapes[self._parameters[key]], value, key)

    def entries(self, key: str, entries: Iterable[tuple[int, Any]]) -> None:
        """Check some of the entries of a parameter that is a list."""
        shape = self._shapes[self._shapes[self._parameters[key]]["array"]["items"]]
        for index, entry in entries:
            self._value(shape, entry, f"{key}[{index}]")

    def _value(self, shape: _Limits, value: Any, path: str) -> None:
        kind = _TYPES.get(type(value), "null" if value is None else "number")
        limits = shape.get(kind)
        if len(self.errors) > _ENOUGH or not shape or limits == {}:
            return
        if limits is None or (limits.get("whole") and value % 1):
            self.errors.append(wrong_type(path, _expected(shape), value))
        elif kind == "object":
            self._object(limits, value, path)
        elif error := _past_limit(limits, value, path):
            self.errors.append(error)
        elif kind == "array" and (items := self._shapes[limits["items"]]):
            for index, item in enumerate(value):
                self._value(items, item, f"{path}[{index}]")

    def _object(self, limits: _Limits, value: dict[str, Any], path: str) -> None:
        shapes = self._shapes
        while tag := limits.get("tag"):
            name = value.get(tag)
            if name is None and "untagged" in limits:
                limits = shapes[limits["untagged"]]["object"]
            elif type(name) is str and name in limits["kinds"]:
                limits = shapes[limits["kinds"][name]]["object"]
            else:
                self.errors.append(_bad_tag(f"{path}.{tag}", name, limits["kinds"]))
                return
        if not limits:
            return
        for key in limits["required"]:
            if value.get(key) is None:
                self.errors.append(missing(f"{path}.{key}"))
        fields, further = limits["fields"], limits.get("values")
        for key, inner in value.items():
            if inner is None:
                continue
            if (place := fields.get(key, further)) is None:
                if key not in _ECHOED:
                    self.errors.append(unknown(f"{path}.{key}"))
            elif type(inner) is not str or shapes[place] != _ANY_TEXT:
                self._value(shapes[place], inner, f"{path}.{key}")


def _expected(shape: _Limits) -> str:
    number = "an integer" if shape.get("number", {}).get("whole") else "a decimal"
    words = [_WORDS.get(kind, number) for kind in shape]
    return words[0] if len(words) == 1 else f"one of {' or '.join(words)}"


def _bad_tag(path: str, name: Any, kinds: Iterable[str]) -> ApiError:
    if isinstance(name, str):
        return _not_among(path, name, kinds)
    return missing(path) if name is None else wrong_type(path, "a string", name)


def _not_among(path: str, value: str, allowed: Iterable[str]) -> ApiError:
    *others, last = [f"'{name}'" for name in allowed]
    listed = (
        f"{', '.join(others)}, and {last}" if len(others) > 1 else " and ".join([*others, last])
    )
    text = f"Invalid value: '{value[:200]}'. Supported values are: {listed}."
    return ApiError(text, path, "invalid_value")


def _past_limit(limits: _Limits, value: Any, path: str) -> ApiError | None:
    if "enum" in limits:
        return None if value in limits["enum"] else _not_among(path, value, limits["enum"])
    sized = isinstance(value, str | list)
    size = len(value) if sized else value
    if size > limits.get("max", size):
        return too_long(path, limits["max"], value) if sized else _out_of_range(path, limits, value)
    if size < limits.get("min", size):
        if sized:  # no length has a minimum above 1
            return empty(path, "string" if isinstance(value, str) else "array")
        return _out_of_range(path, limits, value)
    if "pattern" in limits and not re.search(limits["pattern"], value):
        text = (
            f"Invalid '{path}': string does not match pattern. Expected a string that matches the "
            f"pattern '{limits['pattern']}'."
        )
        return ApiError(text, path, "invalid_value")
    return None


def _out_of_range(path: str, limits: _Limits, value: float) -> ApiError:
    kind = "integer" if limits.get("whole") else "decimal"
    low = value < limits.get("min", value)
    side, end, sign = ("below", "min", ">=") if low else ("above", "max", "<=")
    text = (
        f"Invalid '{path}': {kind} {side} {end}imum value. Expected a value {sign} {limits[end]}, "
        f"but got {value} instead."
    )
    return ApiError(text, path, f"{kind}_{side}_{end}_value")
