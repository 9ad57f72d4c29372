"""Comparing the values that a watched tool got with those that the model sent."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from tooldrill.mockserver.schema import validation
from tooldrill.mockserver.support import values

from .evidence import ToolRun
from .quoting import written

_DEPTH = 20
# Any other class is one that the app made of the value on purpose, such as a date.
_JSON_TYPES: dict[type, str] = {
    str: "a string",
    int: "a number",
    float: "a number",
    bool: "a boolean",
    list: "an array",
    tuple: "an array",
    dict: "an object",
    type(None): "null",
}


@dataclass(frozen=True, slots=True)
class Change:
    """One value that did not arrive as it was sent."""

    path: str
    sent: Any
    got: Any
    what: str = "a different value"
    proven: bool = False  # no clamping or trimming explains it


def leaves(value: Any, depth: int = 0, *, objects: bool = True) -> Iterator[str]:
    """The values inside, as text, so that coercion and wrapping make no difference."""
    if depth > _DEPTH or value is None:
        return
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from leaves(item, depth + 1, objects=objects)
    elif isinstance(value, float) and value.is_integer():
        yield str(int(value))
    elif type(value) is int:
        yield str(Decimal(value))  # `str` alone refuses a huge one
    elif objects or isinstance(value, values.SCALAR):
        yield written(value, str).strip().casefold()


def carries(run: ToolRun, sent: Any) -> bool:
    """Whether all that was sent is somewhere in the run's arguments."""
    got = set(leaves(run.arguments_with(values.as_dict(sent))))
    return all(leaf in got or any(leaf in g for g in got if len(leaf) > 3) for leaf in leaves(sent))


def changes(run: ToolRun, sent: Any) -> list[Change]:
    """Those that are proven come first."""
    if not isinstance(sent, dict):
        return []
    given = run.arguments_with(sent)
    # A tool may take all its arguments in one parameter, as an object or as JSON text.
    bundles = [v for v in given.values() if type(v) is dict and v.keys() == sent.keys()]
    if bundles and not any(type(v) is dict and v.keys() == sent.keys() for v in sent.values()):
        given = bundles[0]
    elif any(type(v) is str and values.read(v) == sent for v in given.values()):
        return []
    found: list[Change] = []
    for key in (key for key in sent if key in given):
        if key in run.defaults and not _spells(sent[key], given[key]):
            if any(_differences(key, sent[key], given[key], 0)):
                found.append(Change(key, sent[key], given[key], "its own default"))
        else:
            found += _differences(key, sent[key], given[key], 0)
    for one in found:
        for other in found:
            if values.fits(one.sent, other.got) and values.fits(other.sent, one.got):
                if one is not other:
                    return [Change(one.path, one.sent, one.got, f"`{other.path}`", proven=True)]
    return sorted(found, key=lambda change: not change.proven)


def _spells(text: Any, value: Any) -> bool:
    """Whether the text was read as a literal, as "null" for None or "007" for 7."""
    if not isinstance(text, str) or type(value) not in _JSON_TYPES:
        return False
    spellings = {written(value).lower(), "null" if value is None else ""} - {""}
    return text.strip().lower() in spellings or text.lstrip("0") in spellings


def _differences(path: str, sent: Any, got: Any, depth: int) -> Iterator[Change]:
    kind = _JSON_TYPES.get(type(got))
    if kind is None or sent is None or depth > _DEPTH:  # null asks for the app's own default
        return
    if kind != _JSON_TYPES[type(sent)]:
        emptied = got is None and sent in ("", [], {})
        yield Change(path, sent, got, f"{kind}, not {_JSON_TYPES[type(sent)]},", not emptied)
    elif isinstance(sent, dict):
        for key in (key for key in sent if key in got):
            yield from _differences(f"{path}.{key}", sent[key], got[key], depth + 1)
    elif isinstance(sent, list) and len(sent) == len(got):
        for index, pair in enumerate(zip(sent, got, strict=True)):
            yield from _differences(f"{path}.{index}", *pair, depth + 1)
    elif isinstance(sent, list) or not (sent in got if isinstance(sent, str) else sent == got):
        yield Change(path, sent, got)


def breaks_schema(run: ToolRun, sent: Any, schema: dict[str, Any]) -> bool:
    """Whether the function got values that its schema forbids. Coerced ones are fine."""
    declared = schema.get("properties")
    if not isinstance(declared, dict):
        return False
    given = run.arguments_with(values.as_dict(sent))
    if not given.keys() & declared.keys():
        bundles = [value for value in given.values() if isinstance(value, dict)]
        if given and not bundles:
            return False  # its parameters have other names, so we cannot tell
        given = bundles[0] if bundles else {}
    required = schema.get("required") or []
    plain = {
        key: value
        for key, value in given.items()
        if key in declared and (value is not None or key in required)
    }
    try:
        return bool(validation.problems(schema, values.read(values.dumps(plain))))
    except (TypeError, ValueError):
        return False  # the app made objects of them, so it has validated them
