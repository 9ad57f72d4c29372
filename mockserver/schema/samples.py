"""Valid, plausible and harmless values for a JSON Schema.

Free strings carry a marker, such as `td17x`, so that a result can be traced to its call.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import islice, permutations
from typing import Any, TypeVar

from tooldrill.mockserver.support.values import as_dict, as_list, as_str, dumps

from . import meta, patterns, strings, validation

_Schema = dict[str, Any]
_Option = TypeVar("_Option")
_MARKER = re.compile(r"td\d+x", re.IGNORECASE)
_DEPTH = 12
_SIZE = 2000  # values in one sample, and characters in one string
_SPARE_ITEMS = 3  # that an array may have beyond those that it needs
_RETRIES = 40  # for a value that must differ from the others
_PATTERNS = "allPatterns"  # where `_merged` keeps those of several schemas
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


# What a sampler may raise on a schema that it cannot satisfy.
FAILURES = CannotSample, TypeError, ValueError, ArithmeticError


def markers(value: Any) -> set[str]:
    return {marker.lower() for marker in _MARKER.findall(str(value))}


def sample(schema: dict[str, Any], n: int, *, text: str | None = None) -> Any:
    """Make the `n`th value for a schema. `text` goes into free strings in place of a marker."""
    if not validation.usable(schema):
        raise CannotSample("its schema is not valid JSON Schema, or refers to another document")
    problem = ""
    for branch in range(4):
        for full in (True, False):
            try:
                value = Sampler(schema, n, text, branch, full).whole()
            except FAILURES as error:
                problem = str(error)
                continue
            if not (problem := next(iter(validation.problems(schema, value)), "")):
                return value
    raise CannotSample(f"no valid value was found for its schema ({problem})")


def _resolved(schema: Any, root: dict[str, Any]) -> dict[str, Any]:
    """Return a schema with its local `$ref` and its `allOf` merged in."""
    merged = dict(as_dict(schema))
    for _ in range(_DEPTH):
        parts = list(as_list(merged.pop("allOf", None)))
        if (ref := as_str(merged.pop("$ref", None))).startswith("#"):
            parts.append(meta.target_of(ref, root))
        if not parts:
            break
        for part in map(as_dict, parts):
            merged = _merged(part, merged)
    return merged


def _merged(one: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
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


def _kinds_of(schema: dict[str, Any]) -> list[str]:
    """List the types that a schema allows, with null last."""
    declared = schema.get("type")
    if declared is None:
        declared = next((kind for key, kind in _KIND_BY_KEY.items() if key in schema), "string")
    return sorted(as_list(declared) or [declared], key=lambda kind: kind == "null")


def bounds(schema: dict[str, Any]) -> tuple[list[tuple[float, bool]], list[tuple[float, bool]]]:
    """Return the lower and the upper bounds, each with whether it is exclusive."""

    def side(inclusive: str, exclusive: str) -> list[tuple[float, bool]]:
        given = [(schema.get(inclusive), schema.get(exclusive) is True)]  # as draft 4 has it
        given.append((schema.get(exclusive), True))
        return [(v, out) for v, out in given if isinstance(v, int | float) and type(v) is not bool]

    return side("minimum", "exclusiveMinimum"), side("maximum", "exclusiveMaximum")


class Sampler:
    """The one walk through a schema that makes up a value for it.

    It always takes the plainest choice. For fuzzing, a subclass overrides `choose` and `scalar`.
    `branch` picks among the options of unions, and `full` fills in optional properties.
    """

    def __init__(
        self, root: _Schema, n: int, text: str | None = None, branch: int = 0, full: bool = True
    ) -> None:
        self._root, self._n, self._text, self._branch, self._full = root, n, text, branch, full
        self._left = _SIZE
        self._varying = False  # the usual value is taken, so any other will do

    def whole(self) -> Any:
        return self._value(self._root, "", 0)

    def choose(self, options: Sequence[_Option], usual: _Option, depth: int) -> _Option:
        """Make one of the choices that the schema leaves open."""
        return usual

    def scalar(self, kind: str, schema: _Schema, name: str, depth: int) -> Any:
        """Make up a value that is neither an object nor an array."""
        match kind:
            case "integer" | "number":
                return self._number(schema, whole=kind == "integer")
            case "boolean":
                return bool(self._n % 2) if self._varying else schema.get("default") is True
            case "null":
                return None
        return self._string(schema, name, depth + 1)

    def _value(self, schema: Any, name: str, depth: int) -> Any:
        self._left -= 1
        if depth > _DEPTH or self._left < 0:
            raise CannotSample("it nests without end, or asks for too many values")
        schema, deep = _resolved(schema, self._root), depth > 3
        if "const" in schema:
            return schema["const"]
        if members := [member for member in as_list(schema.get("enum")) if member is not None]:
            usual = members[(self._n + (0 if self._varying else self._branch)) % len(members)]
            return self.choose(schema["enum"], usual, depth)
        if "if" in schema and self.choose((False, True), self._branch % 2 == 1, depth):
            met = [schema.pop("if"), schema.pop("then", True)]
            return self._value({"allOf": [schema, *met]}, name, depth + 1)
        if options := schema.pop("anyOf", None) or schema.pop("oneOf", None):
            # Null, or the last option, is the usual way out of a recursive schema.
            options = sorted(options, key=lambda option: as_dict(option).get("type") == "null")
            place = self._branch % len(options)
            option = self.choose(options, options[-1 - place if deep else place], depth)
            return self._value(_merged(schema, as_dict(option)), name, depth + 1)
        kinds = _kinds_of(schema)
        kind = self.choose(kinds, kinds[-1 if deep else 0], depth)
        if kind == "object":
            return self._object(schema, depth)
        if kind == "array":
            return self._array(schema, name, depth)
        return self.scalar(kind, schema, name, depth)

    def _varied(self, schema: Any, name: str, depth: int, taken: list[Any]) -> Any:
        """Make the next item or key. If possible, it differs from those that are taken."""
        start = self._n, self._branch, self._varying
        try:
            for attempt in range(_RETRIES):
                self._n = start[0] + 1001 * len(taken) + attempt
                self._branch, self._varying = start[1] + attempt // 2, attempt > 0
                if (value := self._value(schema, name, depth)) not in taken:
                    break
            return value
        finally:
            self._n, self._branch, self._varying = start

    def _object(self, schema: dict[str, Any], depth: int) -> dict[str, Any]:
        declared, required = as_dict(schema.get("properties")), as_list(schema.get("required"))
        allowed = [key for key in declared if declared[key] is not False]
        fills = self._full and depth < 3
        chosen = [key for key in allowed if self.choose((False, True), fills, depth)]
        keys = list(dict.fromkeys([*chosen, *required]))
        for key in keys:
            needed = as_list(as_dict(schema.get("dependentRequired")).get(key))
            keys += [other for other in needed if other not in keys]
        by_pattern, additional = (
            as_dict(schema.get("patternProperties")),
            schema.get("additionalProperties"),
        )
        is_a_map = not declared and bool(by_pattern or as_dict(additional)) and fills
        least = min(max(schema.get("minProperties", 0), is_a_map), _SIZE)
        keys += [key for key in allowed if key not in keys][: max(0, least - len(keys))]
        names = {"type": "string", **_resolved(schema.get("propertyNames"), self._root)}
        for pattern in list(by_pattern)[:1]:
            names = _merged(names, {"pattern": pattern})
        for _ in range(least - len(keys)):
            keys.append(str(self._varied(names, "key", depth + 1, keys)))

        def schema_of(key: str) -> Any:
            fitting = (s for p, s in by_pattern.items() if _matches(key, [p]))
            return declared[key] if key in declared else next(fitting, additional)

        return {key: self._value(schema_of(key), key, depth + 1) for key in keys}

    def _array(self, schema: dict[str, Any], name: str, depth: int) -> list[Any]:
        first = as_list(schema.get("prefixItems")) or as_list(schema.get("items"))
        rest = schema.get("additionalItems" if as_list(schema.get("items")) else "items")
        if "contains" in schema:
            first = [
                *first,
                *[{"allOf": [rest, schema["contains"]]}] * schema.get("minContains", 1),
            ]
        least = max(schema.get("minItems", 0), len(first))
        lengths = [least] if first else range(least, least + _SPARE_ITEMS + 1)
        length = self.choose(lengths, max(least, int(depth < 3)), depth)
        items: list[Any] = []
        start = self._n
        for index in range(min(length, schema.get("maxItems", length))):
            item = first[index] if index < len(first) else rest
            if schema.get("uniqueItems"):
                items.append(self._varied(item, name, depth + 1, items))
            else:
                self._n = start + 1001 * index
                items.append(self._value(item, name, depth + 1))
        self._n = start
        return items

    def _number(self, schema: dict[str, Any], *, whole: bool) -> float:
        """Make a number. It is whole if it can be, since a `number` is often an id or a count."""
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
            return dumps(
                self._value(schema.get("contentSchema") or {"type": "object"}, name, depth)
            )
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
        """Yield texts, the most plausible first. Words may surround an unanchored pattern."""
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
