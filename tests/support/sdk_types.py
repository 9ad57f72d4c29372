"""Values that an SDK's parameter types allow: the smallest one, and one for each other choice."""

import types
import typing
from collections.abc import Mapping
from functools import cache

import typing_extensions

_PLAIN = {str: "a", bool: True, int: 1, float: 1.0}
_WRAPPERS = (typing.Required, typing.NotRequired, typing.Annotated)
_under_way = set()


@cache
def allowed_by(kind):
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    if origin in _WRAPPERS:
        return allowed_by(args[0])
    if origin in (typing.Union, types.UnionType):
        return [value for arg in args for value in allowed_by(arg)]
    if origin is typing.Literal:
        return list(args)
    if origin in (dict, Mapping):
        return [{}]
    if origin:
        return [[item] for item in allowed_by(args[0])]
    if typing_extensions.is_typeddict(kind) and kind not in _under_way:
        return _objects(kind)
    if kind is object:
        return [{}]
    return [_PLAIN[kind]] if kind in _PLAIN else []


def _objects(kind):
    _under_way.add(kind)
    hints = typing_extensions.get_type_hints(kind, include_extras=True)
    choices = {key: allowed_by(hint) for key, hint in hints.items()}
    _under_way.remove(kind)
    required = [key for key, hint in hints.items() if typing.get_origin(hint) is typing.Required]
    smallest = {key: choices[key][0] for key in required if choices[key]}
    others = [{**smallest, key: value} for key in hints for value in choices[key]]
    return [smallest, *(other for other in others if other != smallest)]
