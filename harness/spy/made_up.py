"""Makes up a stub's value, to fit what the function says it returns."""

from __future__ import annotations

import ast
import contextlib
import copy
import dataclasses
import datetime
import enum
import inspect
import itertools
import json
import re
import types
import typing
from collections import abc
from typing import Any

from . import sources

MARKER = re.compile(r"td6\d{6}x")  # above those of an audit's arguments and of MCP results
_numbers = itertools.count(6_000_001)
_DEPTH = 6
_UNIONS = (typing.Union, getattr(types, "UnionType", typing.Union))
_WRAPPERS = ("Awaitable", "Coroutine", "Required", "NotRequired", "ReadOnly", "Final")
_BY_CLASS_NAME: dict[str, Any] = {
    "bool": lambda kind, number: True,
    "int": lambda kind, number: number,
    "float": lambda kind, number: float(number),
    "Decimal": lambda kind, number: kind(number),
    "bytes": lambda kind, number: _marker(number).encode(),
    "UUID": lambda kind, number: kind(int=number),
    "Path": lambda kind, number: kind(_marker(number)),
    "date": lambda kind, number: datetime.date(2030, 1, 1),
    "datetime": lambda kind, number: datetime.datetime(2030, 1, 1),
    "NoneType": lambda kind, number: None,
}


def made_up(function: Any) -> Any:
    """Make up a value for this function, with a new marker wherever its type has room for one."""
    number, kind = next(_numbers), _annotation(function)
    if kind is Any or (typing.get_origin(kind) or kind) is dict:
        with contextlib.suppress(Exception):
            sketch = _like(_returned(function), number)
            if kind is Any or isinstance(sketch, dict):
                return sketch
    return _of_type(kind, number, _DEPTH)


def adapted(value: Any, function: Any) -> Any:
    """Turn a JSON value into the pydantic model or dataclass that the function says it returns."""
    kind, value = _annotation(function), copy.deepcopy(value)  # the app may change it
    for member in typing.get_args(kind) if typing.get_origin(kind) in _UNIONS else [kind]:
        with contextlib.suppress(Exception):
            if hasattr(member, "model_validate") and isinstance(value, dict):
                return member.model_validate(value)
            if isinstance(member, type) and dataclasses.is_dataclass(member):
                return member(**value)
    return value


def from_text(text: str, function: Any) -> Any:
    """Return the value that an app is likeliest to have written as this result."""
    for parse in (json.loads, ast.literal_eval):
        with contextlib.suppress(Exception):
            value = parse(text)
            if isinstance(value, str) or not _returns_text(function):
                return adapted(value, function)
    return text


def _marker(number: int) -> str:
    return f"td{number}x"


def _annotation(function: Any) -> Any:
    with contextlib.suppress(Exception):  # it may name a class that only a type checker imports
        given = {"return": function.__annotations__["return"]}
        return typing.get_type_hints(
            types.SimpleNamespace(__annotations__=given), function.__globals__
        )["return"]
    return Any


def _returns_text(function: Any) -> bool:
    kind = _annotation(function)
    return _is_text(_returned(function)) if kind is Any else kind is str


def _returned(function: Any) -> ast.expr | None:
    """Return what the function's last `return` gives, leaving out those that report an error."""
    values = [
        node.value
        for node in sources.nodes_of(function)
        if isinstance(node, ast.Return) and node.value
    ]
    values.sort(key=lambda node: ("error" not in ast.dump(node).lower(), node.lineno))
    return values[-1] if values else None


def _is_text(node: ast.expr | None) -> bool:
    if isinstance(node, ast.Call):
        called = getattr(node.func, "attr", getattr(node.func, "id", ""))
        return called in ("dumps", "str", "format", "join", "model_dump_json", "read", "read_text")
    return isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "value", None), str)


def _like(node: ast.expr | None, number: int) -> Any:
    """Make up a value in the shape of an expression. If that is unknown, text is the safest."""
    if isinstance(node, ast.Dict):
        shape = {
            key.value: value.value if isinstance(value, ast.Constant) else _like(value, number)
            for key, value in zip(node.keys, node.values)  # noqa: B905  # Python 3.9 lacks `strict`
            if isinstance(key, ast.Constant)
        }
        return shape if MARKER.search(str(shape)) else {**shape, "note": _marker(number)}
    if isinstance(node, ast.Tuple):
        return tuple(_like(item, number) for item in node.elts)
    if isinstance(node, (ast.List, ast.ListComp)):
        items = node.elts if isinstance(node, ast.List) else [node.elt]
        return [_like(items[0] if items else None, number)]
    if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "dumps" and node.args:
        return json.dumps(_like(node.args[0], number), default=str)
    return _marker(number)


def _of_type(kind: Any, number: int, depth: int) -> Any:
    origin, arguments = typing.get_origin(kind) or kind, typing.get_args(kind)

    def inner(member: Any) -> Any:
        return _of_type(member, number, depth - 1)

    name = getattr(origin, "__name__", getattr(origin, "_name", ""))
    if origin is typing.Literal:
        return arguments[0]
    if origin in _UNIONS:
        members = [member for member in arguments if member is not type(None)]
        return None if depth <= 0 else inner(members[0])
    if origin is typing.Annotated or (name in _WRAPPERS and arguments):
        return inner(arguments[0 if origin is typing.Annotated else -1])
    if name in _BY_CLASS_NAME:
        return _BY_CLASS_NAME[name](origin, number)
    if not isinstance(origin, type) or issubclass(origin, str) or depth < -_DEPTH:
        is_enum = isinstance(origin, enum.EnumMeta)
        return next(iter(origin)) if is_enum else _marker(number)
    with contextlib.suppress(Exception):  # a class that does not take our values
        return _of_class(origin, arguments, inner, depth > 0, _marker(number))
    return _marker(number)


def _of_class(kind: Any, arguments: Any, inner: Any, has_room: bool, marker: str) -> Any:
    if issubclass(kind, enum.Enum):
        return next(iter(kind))
    if hasattr(kind, "model_fields"):  # pydantic's. Its validators might refuse a marker
        fields = kind.model_fields.items()
        return kind.model_construct(**{name: inner(field.annotation) for name, field in fields})
    if dataclasses.is_dataclass(kind) or hasattr(kind, "_fields") or hasattr(kind, "__total__"):
        hints = typing.get_type_hints(kind)
        names = hints if hasattr(kind, "__total__") else inspect.signature(kind).parameters
        make: Any = kind
        return make(**{name: inner(hints.get(name, Any)) for name in names})
    if issubclass(kind, abc.Mapping):
        key = inner(arguments[0]) if arguments and arguments[0] not in (str, Any) else "result"
        value = inner(arguments[1] if arguments else Any) if has_room else None
        return {key if marker in str(value) or key != "result" else marker: value}
    if kind is tuple and arguments and arguments[-1] is not ...:
        return tuple(map(inner, arguments))
    if issubclass(kind, abc.Iterable):
        items = [inner(arguments[0] if arguments else Any)] if has_room else []
        return kind(items) if kind in (tuple, set, frozenset) else items
    return marker
