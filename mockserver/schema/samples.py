"""Valid, plausible and harmless values for a JSON Schema.

Free strings carry a marker, such as `td17x`, so that a result can be traced to its call.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import islice, permutations
from typing import Any
from urllib.parse import unquote

from tooldrill.mockserver.support.values import as_dict, as_list, as_str, dumps

from . import patterns, strings, validation

_MARKER = re.compile(r"td\d+x", re.IGNORECASE)
_DEPTH = 12
_SIZE = 2000  # values in one sample, and characters in one string
_RETRIES = 40  # for a value that must differ from the others
_PATTERNS = "allPatterns"  # where `merge` keeps those of several schemas
_TIGHTER: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(("minimum", "exclusiveMinimum", "minLength", "minItems"), max),
    **dict.fromkeys(("maximum", "exclusiveMaximum", "maxLength", "maxItems"), min),
}
# What a schema with no `type` is about.
_KIND_BY_KEY = {
    **dict.fromkeys(("properties", "required", "propertyNames", "patternProperties"), "object"),
    **dict.fromkeys(("items", "prefixItems", "contains"), "array"),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), "number"),
}


class CannotSample(Exception):
    """No valid value was found. The message says why."""


_FAILURES = CannotSample, TypeError, ValueError, ArithmeticError


def markers(value: Any) -> set[str]:
    return {marker.lower() for marker in _MARKER.findall(str(value))}


def sample(schema: dict[str, Any], n: int, *, text: str | None = None) -> Any:
    """The `n`th value for a schema. `text` goes into its free strings in place of a marker."""
    if not validation.usable(schema):
        raise CannotSample("its schema is not valid JSON Schema, or refers to another document")
    problem = ""
    for branch in range(4):
        for full in (True, False):
            try:
                value = _Sampler(schema, n, text, branch, full).value(schema, "", 0)
            except _FAILURES as error:
                problem = str(error)
                continue
            if not (problem := next(iter(validation.problems(schema, value)), "")):
                return value
    raise CannotSample(f"no valid value was found for its schema ({problem})")


def resolved(schema: Any, root: dict[str, Any]) -> dict[str, Any]:
    """A schema with its local `$ref` and its `allOf` merged in."""
    merged = dict(as_dict(schema))
    for _ in range(_DEPTH):
        parts = list(as_list(merged.pop("allOf", None)))
        if (ref := as_str(merged.pop("$ref", None))).startswith("#"):
            target: Any = root
            for key in unquote(ref).split("/")[1:]:
                key = key.replace("~1", "/").replace("~0", "~")
                target = target[int(key)] if isinstance(target, list) else as_dict(target).get(key)
            parts.append(target)
        if not parts:
            break
        for part in map(as_dict, parts):
            merged = merge(part, merged)
    return merged


def merge(one: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    merged = {**one, **other}
    if "properties" in one and "properties" in other:
        ours, theirs = one["properties"], other["properties"]
        both = {key: {"allOf": [ours[key], theirs[key]]} for key in ours if key in theirs}
        merged["properties"] = {**ours, **theirs, **both}
    if _patterns_of(one) and _patterns_of(other):
        merged[_PATTERNS] = [*_patterns_of(one), *_patterns_of(other)]
    for key in _TIGHTER.keys() & one.keys() & other.keys():
        merged[key] = _TIGHTER[key](one[key], other[key])
    for key in ("required", "allOf"):
        if key in one and key in other:
            merged[key] = [*one[key], *other[key]]
    if "$ref" in one and "$ref" in other:
        merged["allOf"] = [*merged.get("allOf", []), {"$ref": one["$ref"]}]
    return merged


def kinds_of(schema: dict[str, Any]) -> list[str]:
    """The types that a schema allows, null last."""
    declared = schema.get("type")
    if declared is None:
        declared = next((kind for key, kind in _KIND_BY_KEY.items() if key in schema), "string")
    return sorted(as_list(declared) or [declared], key=lambda kind: kind == "null")


def bounds(schema: dict[str, Any]) -> tuple[list[tuple[float, bool]], list[tuple[float, bool]]]:
    """The lower and the upper ones, each with whether it is itself left out."""

    def side(inclusive: str, exclusive: str) -> list[tuple[float, bool]]:
        given = [(schema.get(inclusive), schema.get(exclusive) is True)]  # as draft 4 has it
        given.append((schema.get(exclusive), True))
        return [(v, out) for v, out in given if isinstance(v, int | float) and type(v) is not bool]

    return side("minimum", "exclusiveMinimum"), side("maximum", "exclusiveMaximum")


def part(schema: dict[str, Any], root: dict[str, Any], n: int) -> Any:
    """The `n`th value for a part of a schema, or None where there is none."""
    try:
        return _Sampler(root, n, None, 0, True).value(schema, "", 0)
    except _FAILURES:
        return None


class _Sampler:
    def __init__(
        self, root: dict[str, Any], n: int, text: str | None, branch: int, full: bool
    ) -> None:
        self._root, self._n, self._text, self._branch, self._full = root, n, text, branch, full
        self._left = _SIZE
        self._varying = False  # the usual value is taken, so any other will do

    def value(self, schema: Any, name: str, depth: int) -> Any:
        self._left -= 1
        if depth > _DEPTH or self._left < 0:
            raise CannotSample("it nests without end, or asks for too many values")
        schema, deep = resolved(schema, self._root), depth > 3
        if "const" in schema:
            return schema["const"]
        if choices := [choice for choice in as_list(schema.get("enum")) if choice is not None]:
            return choices[(self._n + (0 if self._varying else self._branch)) % len(choices)]
        if "if" in schema and self._branch % 2:
            met = [schema.pop("if"), schema.pop("then", True)]
            return self.value({"allOf": [schema, *met]}, name, depth + 1)
        if options := schema.pop("anyOf", None) or schema.pop("oneOf", None):
            # Null, or the last option, is the usual way out of a recursive schema.
            options = sorted(options, key=lambda option: as_dict(option).get("type") == "null")
            option = options[
                -1 - self._branch % len(options) if deep else self._branch % len(options)
            ]
            return self.value(merge(schema, as_dict(option)), name, depth + 1)
        match kinds_of(schema)[-1 if deep else 0]:
            case "object":
                return self._object(schema, depth)
            case "array":
                return self._array(schema, name, depth)
            case "integer" | "number" as kind:
                return self._number(schema, whole=kind == "integer")
            case "boolean":
                return bool(self._n % 2) if self._varying else schema.get("default") is True
            case "null":
                return None
        return self._string(schema, name, depth + 1)

    def _varied(self, schema: Any, name: str, depth: int, taken: list[Any]) -> Any:
        """The next item or key, which is none of those taken if that can be helped."""
        start = self._n, self._branch, self._varying
        try:
            for attempt in range(_RETRIES):
                self._n = start[0] + 1001 * len(taken) + attempt
                self._branch, self._varying = start[1] + attempt // 2, attempt > 0
                if (value := self.value(schema, name, depth)) not in taken:
                    break
            return value
        finally:
            self._n, self._branch, self._varying = start

    def _object(self, schema: dict[str, Any], depth: int) -> dict[str, Any]:
        declared, required = as_dict(schema.get("properties")), as_list(schema.get("required"))
        allowed = [key for key in declared if declared[key] is not False]
        keys = list(dict.fromkeys([*(allowed if self._full and depth < 3 else ()), *required]))
        for key in keys:
            needed = as_list(as_dict(schema.get("dependentRequired")).get(key))
            keys += [other for other in needed if other not in keys]
        by_pattern, spare = (
            as_dict(schema.get("patternProperties")),
            schema.get("additionalProperties"),
        )
        is_a_map = not declared and bool(by_pattern or as_dict(spare)) and self._full and depth < 3
        least = min(max(schema.get("minProperties", 0), is_a_map), _SIZE)
        keys += [key for key in allowed if key not in keys][: max(0, least - len(keys))]
        names = {"type": "string", **resolved(schema.get("propertyNames"), self._root)}
        for pattern in list(by_pattern)[:1]:
            names = merge(names, {"pattern": pattern})
        for _ in range(least - len(keys)):
            keys.append(str(self._varied(names, "key", depth + 1, keys)))

        def schema_of(key: str) -> Any:
            fitting = (s for p, s in by_pattern.items() if _matches(key, [p]))
            return declared[key] if key in declared else next(fitting, spare)

        return {key: self.value(schema_of(key), key, depth + 1) for key in keys}

    def _array(self, schema: dict[str, Any], name: str, depth: int) -> list[Any]:
        first = as_list(schema.get("prefixItems")) or as_list(schema.get("items"))
        rest = schema.get("additionalItems" if as_list(schema.get("items")) else "items")
        if "contains" in schema:
            first = [
                *first,
                *[{"allOf": [rest, schema["contains"]]}] * schema.get("minContains", 1),
            ]
        length = max(schema.get("minItems", 0), len(first) or int(depth < 3))
        items: list[Any] = []
        start = self._n
        for index in range(min(length, schema.get("maxItems", length))):
            item = first[index] if index < len(first) else rest
            if schema.get("uniqueItems"):
                items.append(self._varied(item, name, depth + 1, items))
            else:
                self._n = start + 1001 * index
                items.append(self.value(item, name, depth + 1))
        self._n = start
        return items

    def _number(self, schema: dict[str, Any], *, whole: bool) -> float:
        """Whole where it can be, since many a `number` is an id or a count."""
        step = schema.get("multipleOf") or 1
        if whole:
            step = Fraction(str(step)).numerator
        lows, highs = bounds(schema)
        firsts = (math.floor(v / step) + 1 if out else math.ceil(v / step) for v, out in lows)
        lasts = (math.ceil(v / step) - 1 if out else math.floor(v / step) for v, out in highs)
        first, last = max(firsts, default=-math.inf), min(lasts, default=math.inf)
        if first > last:
            low, high = max(lows)[0], min(highs)[0]
            return low + (high - low) / (2 + self._n % 7)
        first = max(first, min(1, last))
        # Small numbers: a tool may sleep, loop or buy that many times.
        span = min(last - first + 1, 10 * _RETRIES if self._varying else 29)
        value: float = round((first + self._n % span) * step, 10)
        return value

    def _string(self, schema: dict[str, Any], name: str, depth: int) -> str:
        if schema.get("contentMediaType") == "application/json":
            return dumps(self.value(schema.get("contentSchema") or {"type": "object"}, name, depth))
        n, marker = self._n, f"td{self._n}x"
        form = strings.of_format(schema)
        if form is None and self._text is not None:
            text = self._text
        else:
            meant = form or strings.of_meaning(name, as_str(schema.get("description")))
            text = strings.written(meant, n, name)
        shortest = min(schema.get("minLength", 0), _SIZE)
        if wanted := _patterns_of(schema):
            for found in self._candidates(schema, wanted, text, shortest):
                fits = shortest <= len(found) <= schema.get("maxLength", math.inf)
                if found and fits and _matches(found, wanted):
                    return found
            if not shortest and _matches("", wanted):
                return ""
            raise CannotSample(f"nothing was found that matches the pattern {wanted[0]!r}")
        longest = schema.get("maxLength", len(text))
        if len(text) > longest and not self._text:
            text = marker if len(marker) <= longest else str(n)[::-1]
        return text[:longest].ljust(shortest, "a")

    def _candidates(
        self, schema: dict[str, Any], wanted: list[str], text: str, shortest: int
    ) -> Iterator[str]:
        """The most plausible first. A pattern searches, so words may go round what it matches."""
        marker = f"td{self._n}x"
        hints = (*as_list(schema.get("examples")), schema.get("default"))
        plausible = [text] if strings.of_format(schema) else []
        plausible += [hint for hint in hints if isinstance(hint, str) and not self._varying]
        yield from (*plausible, text.ljust(shortest, "a"), marker.ljust(shortest, "a"))
        if any(pattern.startswith("^") and pattern.endswith("$") for pattern in wanted):
            yield from (strings.written(form, self._n) for form in strings.USUAL)
        plain = marker if text.startswith("test ") else text
        fillers = plain, marker, marker.upper()
        each = [patterns.candidates(p, shortest // len(wanted), fillers, self._n) for p in wanted]
        for parts in zip(*each, strict=False):
            for order in islice(permutations(parts), 24):
                found = "".join(order)
                for filler in ("example.invalid/" + marker,) if "://" in found else fillers[:2]:
                    padded = filler.ljust(shortest - len(found), "a")
                    if not markers(found) or len(found) < shortest:
                        yield order[0] + padded + "".join(order[1:])
                        yield padded + found
                yield found
            yield from parts


def _patterns_of(schema: dict[str, Any]) -> list[str]:
    own = [schema["pattern"]] if "pattern" in schema else []
    return list(dict.fromkeys([*schema.get(_PATTERNS, ()), *own]))


def _matches(text: str, wanted: list[str]) -> bool:
    return not any(validation.problems({"pattern": pattern}, text) for pattern in wanted)
