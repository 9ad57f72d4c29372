"""Rules about the tools and the options. They are cached, so they must not read the history."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from tooldrill.mockserver.dialects.rules import Errors, rule
from tooldrill.mockserver.model import ApiError
from tooldrill.mockserver.support.values import as_dict, as_str

from . import models, proto, schemas
from .reading import declarations
from .refusals import View, invalid_value, listed, not_repeating, unknown_name, unparsed

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}")
_REFUSED_KEYWORDS = frozenset(
    """
    $defs $ref $schema additionalProperties const exclusiveMaximum exclusiveMinimum multipleOf
    propertyNames ref
    """.split()
)
_REQUEST_FIELDS = frozenset(
    """
    cache_control cached_content contents continuation_token generation_config labels model
    safety_settings service_tier store system_instruction tool_config tools
    """.split()
)
_DECLARATION_FIELDS = frozenset(
    """
    behavior description name parameters parameters_json_schema response response_json_schema
    """.split()
)
_AS_JSON_SCHEMA = "Or give the schema as `parametersJsonSchema`, which takes JSON Schema."


class _Schema(NamedTuple):
    numbered: str  # its path as the parser has it
    named: str  # and as the validator has it
    raw: dict[str, Any]
    fields: dict[str, Any]


def _within(raw: Any, numbered: str, named: str) -> Iterator[_Schema]:
    if not isinstance(raw, dict):
        return
    yield _Schema(numbered, named, raw, fields := proto.fields(raw))
    for n, (name, inner) in enumerate(as_dict(fields.get("properties")).items()):
        yield from _within(
            inner, f"{numbered}.properties[{n}].value", f"{named}.properties[{name}]"
        )
    yield from _within(fields.get("items"), f"{numbered}.items", f"{named}.items")
    for union in schemas.UNIONS:
        for n, inner in enumerate(proto.repeated(fields.get(union))):
            yield from _within(inner, f"{numbered}.{union}[{n}]", f"{named}.{union}[{n}]")


def _schemas(view: View) -> list[_Schema]:
    """List every schema inside a `parameters`. No rule is known for `parametersJsonSchema`."""
    if "schemas" not in view.memo:
        view.memo["schemas"] = [
            schema
            for path, declaration in declarations(view.fields)
            for schema in _within(declaration.get("parameters"), *[f"{path}.parameters"] * 2)
        ]
    found: list[_Schema] = view.memo["schemas"]
    return found


@rule(
    "`parameters` has a keyword of JSON Schema that Google's `Schema` lacks.",
    f"Take the keyword out, and put each definition in place of its `$ref`. {_AS_JSON_SCHEMA}",
)
def schema_keyword(view: View) -> Errors:
    return unparsed(
        unknown_name(key, schema.numbered)
        for schema in _schemas(view)
        for key, value in schema.raw.items()
        if key in _REFUSED_KEYWORDS and value is not None
    )


@rule(
    "A `type` in `parameters` is a list.",
    f"Give one type, with `nullable: true` if it may be null. {_AS_JSON_SCHEMA}",
)
def schema_type_list(view: View) -> Errors:
    return unparsed(
        not_repeating("type", schema.numbered)
        for schema in _schemas(view)
        if isinstance(schema.fields.get("type"), list)
    )


@rule(
    "An `enum` in `parameters` has a value that is not a string.",
    f"List strings, and give the type STRING. {_AS_JSON_SCHEMA}",
)
def enum_not_strings(view: View) -> Errors:
    return unparsed(
        invalid_value(f"{schema.numbered}.enum[{m}]", "TYPE_STRING", value)
        for schema in _schemas(view)
        for m, value in enumerate(proto.repeated(schema.fields.get("enum")))
        if isinstance(value, int | float)
    )


@rule(
    "A function's name is missing, too long, or has a character that is not allowed.",
    "Start with a letter or `_`, and go on with up to 127 letters, digits, `_`, `.`, `:` or `-`.",
)
def invalid_tool_name(view: View) -> Errors:
    return listed(
        f"{path}.name: Invalid function name. Must start with a letter or an underscore. Must be "
        "alphameric (a-z, A-Z, 0-9), underscores (_), dots (.), colons (:), or dashes (-), with a "
        "maximum length of 128."
        for path, declaration in declarations(view.fields)
        if not _NAME.fullmatch(as_str(declaration.get("name")))
    )


@rule("An array's schema has no `items`.", "Give the array `items`, with the type of its elements.")
def schema_missing_items(view: View) -> Errors:
    return listed(
        f"{schema.named}.items: missing field."
        for schema in _schemas(view)
        if schemas.type_of(schema.fields) == "array" and "items" not in schema.fields
    )


@rule("`required` names a property that the schema lacks.", "Declare it, or take the name out.")
def schema_unknown_required(view: View) -> Errors:
    return listed(
        f"{schema.named}.required[{n}]: property is not defined"
        for schema in _schemas(view)
        if schemas.type_of(schema.fields) == "object"
        for n, name in enumerate(proto.repeated(schema.fields.get("required")))
        if as_str(name) not in as_dict(schema.fields.get("properties"))
    )


@rule(
    "An `enum` in `parameters` is on another type than STRING.",
    f"Make the type STRING, or list the values in the description. {_AS_JSON_SCHEMA}",
)
def enum_on_other_type(view: View) -> Errors:
    return listed(
        f"{schema.named}.enum: only allowed for STRING type"
        for schema in _schemas(view)
        if schema.fields.get("enum") and schemas.type_of(schema.fields) not in ("", "string")
        if schema.fields.get("format") != "enum"  # the SDK documents this way to list integers
    )


@rule("Two functions have one name.", "Declare each function once.")
def duplicate_tool(view: View) -> Errors:
    names = Counter(as_str(each.get("name")) for _, each in declarations(view.fields))
    for name in (name for name, count in names.items() if name and count > 1):
        yield ApiError(f"Duplicate function declaration found: {name}")


@rule(
    "A request has a field that the API is not known to have.",
    "Check its spelling and its place: options go in `generationConfig`, and functions in a tool's "
    "`functionDeclarations`.",
    refuses=False,
)
def unknown_field(view: View) -> Errors:
    places = [("the request", view.fields.keys() - _REQUEST_FIELDS)]
    for t, tool in enumerate(proto.repeated(view.fields.get("tools"))):
        # Built-in tools come and go, but none of them is named as a function's field is.
        places.append((f"tools[{t}]", proto.fields(tool).keys() & {*_DECLARATION_FIELDS, "type"}))
    places += [(at, each.keys() - _DECLARATION_FIELDS) for at, each in declarations(view.fields)]
    for schema in _schemas(view):
        kept = {key: value for key, value in schema.raw.items() if key not in _REFUSED_KEYWORDS}
        places.append((schema.named, proto.fields(kept).keys() - schemas.KEYWORDS))
    for place, names in places:
        if names:
            yield ApiError(f"The real API may not know `{min(names)}` in {place}.")


@rule(
    "A function has both `parameters` and `parametersJsonSchema`.",
    "Give one of the two.",
    refuses=False,
)
def two_schemas(view: View) -> Errors:
    for path, declaration in declarations(view.fields):
        if declaration.get("parameters") and declaration.get("parameters_json_schema"):
            yield ApiError(f"{path} has two schemas, which exclude each other.")


@rule(
    "A model before Gemini 3 is offered functions, and is asked to answer in JSON.",
    "Ask for JSON in a last request that has no functions, or take the answer through a function.",
    refuses=False,
)
def json_with_tools(view: View) -> Errors:
    request = view.request
    if request.output_schema is not None and request.tools and request.choice != "none":
        if models.may_refuse_json_with_tools(request.model):
            yield ApiError(
                f"{request.model} is reported to refuse this: Function calling with a response "
                "mime type: 'application/json' is unsupported"
            )
