"""The JSON Schemas of tools and of structured output."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from tooldrill.mockserver.dialects.rules import Errors
from tooldrill.mockserver.model import ApiError
from tooldrill.mockserver.schema import meta
from tooldrill.mockserver.support.values import as_dict, as_list, as_str

from .rule import Declared, rule
from .view import View

_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_KEYWORDS = """
type description properties required items enum const default title format pattern
additionalProperties anyOf oneOf allOf not minimum maximum exclusiveMinimum exclusiveMaximum
minLength maxLength minItems maxItems uniqueItems multipleOf prefixItems examples example nullable
definitions minProperties maxProperties propertyNames patternProperties additionalItems deprecated
readOnly writeOnly discriminator contains minContains maxContains $defs $ref $schema $id
""".split()
_REFUSED_IN_STRICT = """
allOf not if then else contains minContains maxContains uniqueItems prefixItems minProperties
maxProperties propertyNames dependencies dependentRequired dependentSchemas
""".split()
# OpenAI's SDKs say that strict mode lacks these too, but no report shows a refusal.
_DOUBTFUL_IN_STRICT = """
patternProperties unevaluatedItems unevaluatedProperties contentEncoding contentMediaType
contentSchema $anchor $dynamicAnchor $dynamicRef $recursiveAnchor $recursiveRef
""".split()
_STRICT_PROPERTIES, _STRICT_ENUM_VALUES, _STRICT_LEVELS = 5000, 1000, 10


@dataclass(frozen=True, slots=True)
class _Node:
    schema: dict[str, Any]
    context: tuple[str, ...]
    strict: bool
    root: dict[str, Any]
    level: int = 0  # how many objects hold it

    def is_a(self, kind: str) -> bool:
        declared = self.schema.get("type")
        return declared == kind or kind in as_list(declared)

    def says(self, text: str) -> str:
        return f"In context={self.context}, {text}"


_Test = Callable[[_Node], str | None]
_TESTS: dict[str, _Test] = {}


def _nodes(node: _Node) -> Iterator[_Node]:
    yield node
    schema = node.schema
    # Outside strict mode nobody has seen the real API look into definitions.
    maps = ("properties", "$defs", "definitions") if node.strict else ("properties",)
    children = [((key, k), v) for key in maps for k, v in as_dict(schema.get(key)).items()]
    children += [(("anyOf", str(i)), v) for i, v in enumerate(as_list(schema.get("anyOf")))]
    for path, child in [*children, (("items",), schema.get("items"))]:
        if isinstance(child, dict) or (child is True and node.strict):
            level = node.level + (path[0] == "properties")
            context = (*node.context, *path)
            yield from _nodes(_Node(as_dict(child), context, node.strict, node.root, level))


def _scan(view: View) -> dict[str, list[ApiError]]:
    found: dict[str, list[ApiError]] = {}
    for subject, param, code, schema, strict in _schemas(view):
        for node in _nodes(_Node(schema, (), strict, schema)):
            for name, test in _TESTS.items():
                if text := test(node):
                    error = ApiError(f"Invalid schema for {subject}: {text}", param, code)
                    found.setdefault(name, []).append(error)
    return found


def _schemas(view: View) -> Iterator[tuple[str, str, str | None, dict[str, Any], bool]]:
    for path, function in view.functions:
        if schema := as_dict(function.get("parameters")):
            subject, strict = f"function '{function.get('name')}'", function.get("strict") is True
            yield subject, f"{path}.parameters", "invalid_function_parameters", schema, strict
    if view.request.output_schema:
        chat = view.request.dialect == "chat"
        holder = as_dict(view.body.get("response_format" if chat else "text"))
        form = as_dict(holder.get("json_schema" if chat else "format"))
        if form.get("strict") is True and (schema := as_dict(form.get("schema"))):
            param = "response_format" if chat else "text.format.schema"
            subject, code = f"response_format '{form.get('name')}'", "invalid_json_schema"
            yield subject, param, None if chat else code, schema, True


def _schema_rule(summary: str, hint: str, *, refuses: bool = True) -> Callable[[_Test], Declared]:
    """Add a rule that looks at one node of a schema at a time."""

    def add(test: _Test) -> Declared:
        name = test.__name__
        _TESTS[name] = test

        def found(view: View) -> Errors:
            if "schemas" not in view.memo:
                view.memo["schemas"] = _scan(view)
            errors: Errors = view.memo["schemas"].get(name, ())
            return errors

        found.__name__ = name
        return rule("both", summary, hint, refuses=refuses)(found)

    return add


@_schema_rule("A schema's root is not an object.", 'Give `parameters` the type "object".')
def schema_not_object(node: _Node) -> str | None:
    if node.context or node.is_a("object"):
        return None
    kind = node.schema.get("type")
    return f"""schema must be a JSON Schema of 'type: "object"', got 'type: "{kind}"'."""


@_schema_rule("A schema's root is a union or an enum.", "Move the union into a property.")
def schema_root_union(node: _Node) -> str | None:
    if node.context or not node.schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not"}:
        return None
    return (
        "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the "
        "top level."
    )


@_schema_rule("An array's schema has no `items`.", "Add `items`; {} allows anything.")
def schema_missing_items(node: _Node) -> str | None:
    lacks = node.is_a("array") and "items" not in node.schema
    return node.says("array schema missing items.") if lacks else None


@_schema_rule(
    "A schema's root has no `properties`.", 'For a tool with no arguments, write "properties": {}.'
)
def schema_missing_properties(node: _Node) -> str | None:
    if node.context or node.schema.keys() & {"properties", "additionalProperties", "$ref"}:
        return None
    return node.says("object schema missing properties.")


@_schema_rule(
    "A strict schema has an object that allows further keys.",
    'Set "additionalProperties": false on every object, or turn `strict` off.',
)
def strict_open_object(node: _Node) -> str | None:
    allows = node.schema.get("additionalProperties") is not False
    if node.strict and node.is_a("object") and allows:
        return node.says("'additionalProperties' is required to be supplied and to be false.")
    return None


@_schema_rule(
    "A strict schema has an optional property.",
    "List every property in `required`, and let an optional one be null.",
)
def strict_optional_property(node: _Node) -> str | None:
    required = set(map(as_str, as_list(node.schema.get("required"))))
    for key in as_dict(node.schema.get("properties")) if node.strict else ():
        if key not in required:
            return node.says(
                "'required' is required to be supplied and to be an array including every key in "
                f"properties. Missing '{key}'."
            )
    return None


@_schema_rule(
    "A strict schema has a `format` that strict mode lacks.",
    f"Use one of {', '.join(_FORMATS)}, or describe the format in words.",
)
def strict_format(node: _Node) -> str | None:
    form = node.schema.get("format")
    if node.strict and node.is_a("string") and form and form not in _FORMATS:
        return node.says(f"'{form}' is not a valid format.")
    return None


@_schema_rule("A strict schema uses `oneOf`.", "Use `anyOf`.")
def strict_one_of(node: _Node) -> str | None:
    uses = node.strict and node.context and "oneOf" in node.schema
    return node.says("'oneOf' is not permitted.") if uses else None


@_schema_rule(
    "A strict schema has other keywords beside a `$ref`.",
    "Move them into the definition, or put the definition in place of the `$ref`.",
)
def strict_ref_siblings(node: _Node) -> str | None:
    if not (node.strict and node.context and "$ref" in node.schema and len(node.schema) > 1):
        return None
    others = ", ".join(repr(key) for key in node.schema if key != "$ref")
    return f"context={node.context}, $ref cannot have keywords {{{others}}}."


@_schema_rule("A schema's `$id` has a space in it.", "Remove `$id`, or make it a URI.")
def schema_invalid_id(node: _Node) -> str | None:
    value = as_str(node.schema.get("$id"))
    return f"'{value}' is not a 'uri-reference'." if " " in value else None


@_schema_rule(
    "A schema breaks JSON Schema's own rules.",
    "Use JSON's type names, such as string and integer, a list for `required`, one schema for "
    "`items`, and no null for a keyword.",
)
def schema_invalid(node: _Node) -> str | None:
    return None if node.context else meta.problem(node.schema)


@_schema_rule(
    "A strict schema uses a keyword that strict mode lacks, such as `allOf` or `uniqueItems`.",
    "Remove it and check that in the tool, or turn `strict` off. Use a list for a set or a tuple.",
)
def strict_keyword(node: _Node) -> str | None:
    for key in node.schema if node.strict else ():
        if key in _REFUSED_IN_STRICT and (node.context or key not in ("allOf", "not")):
            return node.says(f"'{key}' is not permitted.")
    return None


@_schema_rule(
    "A strict schema uses a keyword that strict mode is said to lack, such as `patternProperties`.",
    "Remove it and check that in the tool, or turn `strict` off.",
    refuses=False,
)
def strict_doubtful_keyword(node: _Node) -> str | None:
    for key in node.schema if node.strict else ():
        if key in _DOUBTFUL_IN_STRICT:
            return node.says(f"'{key}' may not be permitted.")
    return None


@_schema_rule("A strict schema has a part with no `type`.", "Give it a type: `Any` has none.")
def strict_untyped(node: _Node) -> str | None:
    typed = node.schema.keys() & {"type", "$ref", "anyOf", "oneOf", "allOf"}
    lacks = node.strict and node.context and not typed
    return node.says("schema must have a 'type' key.") if lacks else None


@_schema_rule(
    "A strict schema requires a name that is not among its properties.",
    "Correct the name in `required`, or add the property.",
)
def strict_extra_required(node: _Node) -> str | None:
    for name in as_list(node.schema.get("required")) if node.strict else ():
        if as_str(name) not in as_dict(node.schema.get("properties")):
            return node.says(
                "'required' is required to be supplied and to be an array including every key in "
                f"properties. Extra required key '{name}' supplied."
            )
    return None


@_schema_rule(
    "A strict schema has a `$ref` to something that it does not hold.",
    "Send the definitions in the schema's own `$defs`.",
)
def strict_unknown_ref(node: _Node) -> str | None:
    ref = as_str(node.schema.get("$ref"))
    if not (node.strict and ref) or meta.target_of(ref, node.root) is not None:
        return None
    return node.says(f"reference to component '{ref}' which was not found in the schema.")


@_schema_rule(
    "A strict schema has over 5,000 properties, 1,000 enum values or 10 levels of objects.",
    "Make it smaller, or turn `strict` off.",
)
def strict_too_large(node: _Node) -> str | None:
    if node.context or not node.strict:
        return None
    nodes = list(_nodes(node))
    properties = sum(len(as_dict(n.schema.get("properties"))) for n in nodes)
    enums = sum(len(as_list(n.schema.get("enum"))) for n in nodes)
    for count, what, limit in [
        (properties, "parameters", _STRICT_PROPERTIES),
        (enums, "enum values", _STRICT_ENUM_VALUES),
        (max(n.level for n in nodes), "levels of nesting", _STRICT_LEVELS),
    ]:
        if count > limit:
            return f"{count} {what} exceed the limit of {limit}."
    return None


@_schema_rule(
    "A schema has a key that looks like a misspelt keyword.",
    "Correct it: the API accepts the key, and ignores it.",
    refuses=False,
)
def schema_typo(node: _Node) -> str | None:
    for key in [key for key in node.schema if key not in _KEYWORDS and len(key) < 40][:20]:
        if close := difflib.get_close_matches(key, _KEYWORDS, n=1, cutoff=0.8):
            return node.says(f"'{key}' is not a keyword. Did you mean '{close[0]}'?")
    return None


@_schema_rule(
    "A schema requires a name that is not among its properties.",
    "Correct the name in `required`, or add the property.",
    refuses=False,
)
def schema_unknown_required(node: _Node) -> str | None:
    declared = None if node.strict else node.schema.get("properties")
    for name in as_list(node.schema.get("required")) if isinstance(declared, dict) else ():
        if as_str(name) not in as_dict(declared):
            return node.says(f"'{name}' is required, but is not a property.")
    return None
