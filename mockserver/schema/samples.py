"""Valid, plausible and harmless values for a JSON Schema.

Free strings carry a marker, such as `td17x`, so that a result can be traced to its call.
"""

from __future__ import annotations

import math
import re
from typing import Any

from tooldrill.mockserver.support.values import as_dict, as_list, as_str

from . import patterns, validation

_MARKER = re.compile(r"td\d+x", re.IGNORECASE)
_DEPTH = 12
_SIZE = 2000  # values in one sample, and characters in one string
# Reserved names and addresses: a tool that acts on one reaches nobody.
_FORMATS = {
    "date-time": "2030-01-{day:02}T12:00:00Z",
    "date": "2030-01-{day:02}",
    "time": "12:{day:02}:00Z",
    "duration": "P{day}D",
    "email": "{marker}@example.invalid",
    "hostname": "{marker}.example.invalid",
    "uri": "https://example.invalid/{marker}",
    "url": "https://example.invalid/{marker}",
    "uri-reference": "/{marker}",
    "ipv4": "192.0.2.{day}",
    "ipv6": "2001:db8::{day}",
    "uuid": "00000000-0000-4000-8000-{n:012}",
}
_BY_NAME = (
    (r"e_?mail|recipient|^to$|^b?cc$", _FORMATS["email"]),
    (r"(^|_)(url|uri|link|website)", _FORMATS["uri"]),
    (r"(^|_)(host|domain)", _FORMATS["hostname"]),
    (r"datetime|timestamp|_at$", _FORMATS["date-time"]),
    (r"(^|_)(date|day)$", _FORMATS["date"]),
    (r"time_?zone|^tz$", "UTC"),
    (r"path|file|folder|^dir", "tooldrill-{marker}.txt"),
    (r"command|^cmd$|shell", "echo {marker}"),
    (r"^code$|script|source", "print('{marker}')"),
    (r"sql", "SELECT '{marker}'"),
    (r"expr|formula|equation", "{n} + 1"),
    (r"phone", "+1-202-555-01{day:02}"),
    (r"(^|_)id$", "{marker}"),
    (r"city|location|address|place", "Paris {marker}"),
)


class CannotSample(Exception):
    """No valid value was found. The message says why."""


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
            except (CannotSample, TypeError, ValueError, ArithmeticError) as error:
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
            for key in ref.split("/")[1:]:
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
        merged["properties"] = {**one["properties"], **other["properties"]}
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
        declared = (
            "object" if "properties" in schema else "array" if "items" in schema else "string"
        )
    return sorted(as_list(declared) or [declared], key=lambda kind: kind == "null")


class _Sampler:
    def __init__(
        self, root: dict[str, Any], n: int, text: str | None, branch: int, full: bool
    ) -> None:
        self._root, self._n, self._text, self._branch, self._full = root, n, text, branch, full
        self._left = _SIZE

    def value(self, schema: Any, name: str, depth: int) -> Any:
        self._left -= 1
        if depth > _DEPTH or self._left < 0:
            raise CannotSample("it nests without end, or asks for too many values")
        schema, deep = resolved(schema, self._root), depth > 3
        if "const" in schema:
            return schema["const"]
        if choices := [choice for choice in as_list(schema.get("enum")) if choice is not None]:
            return choices[(self._n + self._branch) % len(choices)]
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
                return schema.get("default", False)
            case "null":
                return None
        return self._string(schema, name)

    def _object(self, schema: dict[str, Any], depth: int) -> dict[str, Any]:
        declared, required = as_dict(schema.get("properties")), as_list(schema.get("required"))
        keys = [*(declared if self._full and depth < 3 else ()), *required]
        keys += [f"key{i}" for i in range(min(schema.get("minProperties", 0), _SIZE) - len(keys))]
        spare = schema.get("additionalProperties")
        return {k: self.value(declared.get(k, spare), k, depth + 1) for k in dict.fromkeys(keys)}

    def _array(self, schema: dict[str, Any], name: str, depth: int) -> list[Any]:
        first = as_list(schema.get("prefixItems")) or as_list(schema.get("items"))
        length = max(schema.get("minItems", 0), len(first) or int(depth < 3))
        items, start = [], self._n
        for index in range(min(length, schema.get("maxItems", length))):
            self._n = start + 1001 * index
            item = first[index] if index < len(first) else schema.get("items")
            items.append(self.value(item, name, depth + 1))
        self._n = start
        return items

    def _number(self, schema: dict[str, Any], *, whole: bool) -> float:
        step = schema.get("multipleOf") or 1
        low = schema.get("minimum", schema.get("exclusiveMinimum", -math.inf))
        high = schema.get("maximum", schema.get("exclusiveMaximum", math.inf))
        first, last = low / step, high / step
        if math.isfinite(first):
            first = math.floor(first) + 1 if "exclusiveMinimum" in schema else math.ceil(first)
        if math.isfinite(last):
            last = math.ceil(last) - 1 if "exclusiveMaximum" in schema else math.floor(last)
        if first > last:
            return float(low + high) / 2
        first = max(first, min(1, last))
        # Small numbers: a tool may sleep, loop or buy that many times.
        value: float = round((first + self._n % min(last - first + 1, 29)) * step, 10)
        if whole:
            return int(value)
        return value + 0.5 if value + 1 <= high and "multipleOf" not in schema else value

    def _string(self, schema: dict[str, Any], name: str) -> str:
        n, marker = self._n, f"td{self._n}x"
        form = _FORMATS.get(as_str(schema.get("format")))
        if "pattern" in schema and not form:
            return self._matching(schema)
        if form is None and self._text is None:
            words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
            form = next((f for key, f in _BY_NAME if re.search(key, words)), "test {marker}")
        text = form.format(marker=marker, n=n, day=n % 28 + 1) if form else self._text or ""
        longest = schema.get("maxLength", len(text))
        text = text if len(text) <= longest or self._text else marker
        return text[:longest].ljust(min(schema.get("minLength", 0), _SIZE), "a")

    def _matching(self, schema: dict[str, Any]) -> str:
        for hint in (*as_list(schema.get("examples")), schema.get("default"), f"td{self._n}x"):
            if isinstance(hint, str) and not validation.problems(schema, hint):
                return hint
        if (found := patterns.example(schema)) is None:
            raise CannotSample(f"nothing was found that matches the pattern {schema['pattern']!r}")
        return found
