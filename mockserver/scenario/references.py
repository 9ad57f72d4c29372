"""References such as `${name.path}`, which stand for a part of a result that the app sent."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.errors import nearest

_QUOTED = r"""\[(?:"[^"]*"|'[^']*')\]"""
_REFERENCE = re.compile(rf"\$\$\{{|\$\{{((?:{_QUOTED}|[^{{}}])*+)(\}}?)")
_PART = re.compile(r"""\.?([^.\[\]]+)|\[(?:"([^"]*)"|'([^']*)'|(-?\d+))\]""")


class BadReference(Exception):
    """A reference is malformed, or finds nothing. The message says why."""


class Ambiguous(NamedTuple):
    """A result that can be read in several ways. A path takes the first in which it is found."""

    likeliest: Any
    others: list[Any]


def _path(found: re.Match[str]) -> list[str]:
    text, parts, at = found[1].strip(), [], 0
    while part := _PART.match(text, at):
        parts.append(next(group for group in part.groups() if group is not None))
        at = part.end()
    if not found[2] or not parts or at < len(text):
        raise BadReference(
            f"{values.clip(found[0], 40)} is not a reference. Write ${{tool}} or ${{tool.key.0}}, "
            "or $${ for a literal ${."
        )
    return parts


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def names(value: Any) -> list[str]:
    """Name the results that a value refers to."""
    found = (f for text in _strings(value) for f in _REFERENCE.finditer(text))
    return [_path(reference)[0] for reference in found if reference[0] != "$${"]


def _look_up(found: re.Match[str], results: Mapping[str, Any]) -> Any:
    name, *path = _path(found)
    if name not in results:
        raise BadReference(f"{found[0]} needs a result of {name}, and the app has sent none.")
    result = results[name]
    if not isinstance(result, Ambiguous):
        return _follow(path, result, found[0])
    for value in (result.likeliest, *result.others):
        with suppress(BadReference):
            return _follow(path, value, found[0])
    return _follow(path, result.likeliest, found[0])  # to raise its error


def _follow(path: list[str], value: Any, reference: str) -> Any:
    for key in path:
        value = values.read(value) if isinstance(value, str) else value
        if isinstance(value, dict) and key in value:
            value = value[key]
        elif (
            isinstance(value, list)
            and re.fullmatch(r"-?[0-9]{1,9}", key)
            and -len(value) <= int(key) < len(value)
        ):
            value = value[int(key)]
        else:
            advice = nearest(key, value, " ") if isinstance(value, dict) else ""
            shown = values.clip(values.dumps(value), 200)
            raise BadReference(f"{reference} finds no {key!r} in {shown}. {advice}".strip())
    return value


def map_strings(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: map_strings(item, change) for key, item in value.items()}
    return [map_strings(item, change) for item in value] if isinstance(value, list) else value


def fill(value: Any, results: Mapping[str, Any]) -> Any:
    """Put results in place of references. One that is alone in its string keeps its type."""

    def inside(found: re.Match[str]) -> str:
        return "${" if found[0] == "$${" else values.text_or_json(_look_up(found, results))

    def filled(text: str) -> Any:
        if "${" not in text:
            return text
        whole = _REFERENCE.fullmatch(text)
        return _look_up(whole, results) if whole and whole[2] else _REFERENCE.sub(inside, text)

    return map_strings(value, filled)


def bind(value: Any, variables: Mapping[str, Any], *, escaped: bool) -> Any:
    """Fill in only the references to these variables. Pass `escaped` if `fill` runs later."""

    def value_of(found: re.Match[str]) -> Any:
        first = _PART.match((found[1] or "").strip())
        if not (first and first[1] in variables):
            return found[0]
        known = _look_up(found, variables)
        return escape(known) if escaped else known

    def bound(text: str) -> Any:
        whole = _REFERENCE.fullmatch(text)
        return (
            value_of(whole)
            if whole
            else _REFERENCE.sub(lambda f: values.text_or_json(value_of(f)), text)
        )

    return map_strings(value, bound)


def escape(value: Any) -> Any:
    """Escape a value, so that `fill` gives it back unchanged."""
    return map_strings(value, lambda text: text.replace("${", "$${"))


def written(name: str, path: list[str | int]) -> str | None:
    """Write the reference to a part of a result. Return None if that cannot be done."""
    keys = [str(key) for key in (name, *path)]
    if any('"' in key for key in keys):
        return None
    parts = [f".{key}" if re.fullmatch(r"[\w-]+", key) else f'["{key}"]' for key in keys]
    return "${" + "".join(parts).removeprefix(".") + "}"
