"""Compare the values that a watched tool got or returned with those in the requests."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from tooldrill.harness.spy.hooks import ToolRun
from tooldrill.mockserver.schema import samples, validation
from tooldrill.mockserver.support import values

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
    swapped: bool = False  # it is the value of another argument


def written(value: object, form: Callable[[object], str] = repr) -> str:
    """Turn one of the app's objects into text. Some raise, such as a closed database's row."""
    try:
        return form(value)
    except Exception:
        return f"<{type(value).__name__}>"


def is_json(value: Any, depth: int = 0) -> bool:
    """Whether JSON holds the value as it is."""
    if type(value) in (dict, list) and depth < _DEPTH:
        items = value.values() if isinstance(value, dict) else value
        return all(is_json(item, depth + 1) for item in items)
    return type(value) in (str, int, float, bool, type(None))


def lines_sent(result: Any, sent: str, length: int | None = None) -> list[bool]:
    """Whether each line of a result, or so much of it, is in what was sent, escaped or not."""
    text = "\n".join([sent.casefold(), *leaves(values.read(sent))])
    plain = leaves(result, objects=False)  # an app may write its own objects in any way
    lines = [line for leaf in plain for line in leaf.splitlines() if line]
    telling = [line for line in lines if len(line) > 3]  # any text may hold a shorter one
    return [line[:length] in text for line in (telling if length and telling else lines)]


def leaves(value: Any, depth: int = 0, *, objects: bool = True) -> Iterator[str]:
    """Yield each plain value inside as text, so that coercion and wrapping make no difference."""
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


def markers_in(value: Any) -> set[str]:
    """Return the markers in any value of the app's, even one that `str` fails on."""
    return samples.markers(" ".join(leaves(value)))


def carries(run: ToolRun, sent: Any) -> bool:
    """Whether all that was sent is somewhere in the run's arguments."""
    got = set(leaves(run.arguments_with(values.as_dict(sent))))
    return all(leaf in got or any(leaf in g for g in got if len(leaf) > 3) for leaf in leaves(sent))


def is_handed_the_call(run: ToolRun, names: Collection[str]) -> bool:
    """Say whether the function got the whole call, and not the arguments with these names.

    Such a function parses and checks the call itself, so it is a part of the app's loop.
    """
    given = run.arguments_with(names)
    holders = [given, *given.values()]
    fields = (each if type(each) is dict else getattr(each, "__dict__", {}) for each in holders)
    if any(name in keys for keys in fields for name in names):
        return False
    return any(repr(run.tool) in written(value) for value in given.values())


def got_other_data(run: ToolRun, sent: Any, parameters: Collection[str]) -> bool:
    """Say whether the function got plain data that is not this call's arguments, in any form."""
    given = run.arguments_with(values.as_dict(sent))
    if not (values.as_dict(sent) and given) or sent.keys() & given.keys() or not is_json(given):
        return False
    if any(value in sent.values() for value in given.values()):  # under other names
        return False
    bundles = (values.read(each) if type(each) is str else each for each in given.values())
    if any(type(each) is dict and each and each.keys() <= {*sent, *parameters} for each in bundles):
        return False
    return not is_handed_the_call(run, sent)


def changes(run: ToolRun, sent: Any) -> list[Change]:
    """List the arguments that did not arrive as they were sent, the proven changes first."""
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
                    return [Change(one.path, one.sent, one.got, f"`{other.path}`", True, True)]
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
