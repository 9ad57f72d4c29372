"""Write the table of request shapes, from OpenAI's API description and the installed SDK.

The description gives the types, required fields, enums and limits. The SDK is often newer, so what
it sends or gets back only ever widens them. `rules/shapes.py` says how to read the table.
"""

import json
import sys
import types
import typing
from collections.abc import Mapping
from functools import cache, reduce
from pathlib import Path

import openai
import typing_extensions
import yaml
from openai.types import chat, responses
from openai.types.beta import BetaResponseOutputItem
from openai.types.beta import response_create_params as beta_params
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

TABLE = Path(__file__).parent.parent / "mockserver/dialects/openai/rules/shapes.json"
# The description's items double as replies, and require all that a reply has. Recorded requests
# show that less will do.
NEVER_REQUIRED = {"id", "status", "annotations", "logprobs", "detail"}
REQUIRED = {"OutputMessage": ["role", "content"], "ReasoningItem": ["type", "summary"]}
CHECKED_ITEMS = {*REQUIRED, "FunctionToolCall", "CustomToolCall"}
ACCEPTED_EMPTY = {"StopConfiguration"}
LIMITS = {
    "string": {"min": "minLength", "max": "maxLength", "pattern": "pattern", "enum": "enum"},
    "number": {"min": "minimum", "max": "maximum"},
    "array": {"min": "minItems", "max": "maxItems"},
    "boolean": {},
}

# Here a shape maps JSON types to their limits, and "object" to a list of variants. {} is anything.


def either(a, b):
    if not a or not b:
        return {}
    joined = {**a, **b}
    for kind in a.keys() & b.keys():
        x, y = a[kind], b[kind]
        if kind == "object":
            joined[kind] = x + [variant for variant in y if variant not in x]
        else:
            join = {"min": min, "max": max, "items": either, "enum": _both}
            joined[kind] = {k: join.get(k, min)(x[k], y[k]) for k in x if k in y}
    return joined


def _both(a, b):
    return list(dict.fromkeys([*a, *b]))


def _variant(fields, required=(), values=None):
    return {"fields": fields, "required": list(required), "values": values}


def _referred_name(reference):
    return reference["$ref"].split("/")[-1]


class Description:
    def __init__(self, schemas):
        self.schemas = schemas
        self.replies = self._members("OutputItem")
        # Only an item of the history may leave out its id; elsewhere the id is what is asked for.
        self.items = self._members("Item", "InputItem") - {"ItemReferenceParam"}

    def _members(self, *unions):
        return {_referred_name(ref) for union in unions for ref in self.schemas[union]["oneOf"]}

    def shape(self, schema, name=""):
        if "$ref" in schema:
            name = _referred_name(schema)
            return self.shape(self.schemas[name], name)
        if options := schema.get("oneOf") or schema.get("anyOf"):
            return reduce(either, [self.shape(o, name) for o in options if o.get("type") != "null"])
        if "allOf" in schema:
            parts = [self.shape(part, name)["object"][0] for part in schema["allOf"]]
            fields = {key: shape for part in parts for key, shape in part["fields"].items()}
            return {"object": [_variant(fields, [key for p in parts for key in p["required"]])]}
        kind = {"integer": "number"}.get(str(schema.get("type")), str(schema.get("type")))
        if kind == "object" or "properties" in schema:
            return {"object": [self._object(schema, name)]}
        if kind not in LIMITS:
            return {}
        limits = {ours: schema[theirs] for ours, theirs in LIMITS[kind].items() if theirs in schema}
        if name in ACCEPTED_EMPTY:
            limits.pop("min", None)
        if kind == "array":
            limits["items"] = self.shape(schema.get("items", {}))
        return {kind: {**limits, "whole": True} if schema["type"] == "integer" else limits}

    def _object(self, schema, name):
        properties, further = schema.get("properties", {}), schema.get("additionalProperties")
        required = [
            key
            for key in schema.get("required", ())
            if key in properties and self._is_needed(key, properties[key], name)
        ]
        values = self.shape(further) if isinstance(further, dict) else None
        if values is None and (further or not properties):
            values = {}
        fields = {key: self.shape(value) for key, value in properties.items()}
        return _variant(fields, REQUIRED.get(name, required), values)

    def _is_needed(self, key, schema, name):
        if key == "type" or (key == "id" and name not in self.items):
            return True
        nullable = schema.get("nullable") or {"type": "null"} in schema.get("anyOf", ())
        built_in = name in self.replies - CHECKED_ITEMS
        return not (nullable or built_in or key in NEVER_REQUIRED or "default" in schema)


@cache
def _hints(kind):
    if hasattr(kind, "model_fields"):
        return {f.alias or key: f.annotation for key, f in kind.model_fields.items()}
    return typing_extensions.get_type_hints(kind, include_extras=True)


def of_sdk(kind, within=()):
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return reduce(either, [of_sdk(arg, within) for arg in args if arg is not type(None)])
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        return of_sdk(args[0], within)
    if origin is typing.Literal:
        return {"string": {"enum": list(args)}} if isinstance(args[0], str) else {"boolean": {}}
    if origin in (dict, Mapping):
        return {"object": [_variant({}, values=of_sdk(args[1], within))]}
    if origin:
        return {"array": {"items": of_sdk(args[0], within)}}
    if kind in (str, bool, int, float):
        limits = {"whole": True} if kind is int else {}
        return {{str: "string", bool: "boolean"}.get(kind, "number"): limits}
    if kind in within or not (
        typing_extensions.is_typeddict(kind) or hasattr(kind, "model_fields")
    ):
        return {}
    hints = _hints(kind)
    fields = {key: of_sdk(hint, (*within, kind)) for key, hint in hints.items()}
    required = [k for k, hint in hints.items() if typing.get_origin(hint) is typing.Required]
    return {"object": [_variant(fields, [key for key in required if key in ("type", "role")])]}


def _tags(variant, key):
    return variant["fields"].get(key, {}).get("string", {}).get("enum")


def settled(described, newer):
    """Make one shape of the table: the described one, widened by the SDK's."""
    if described is None:
        return {}  # only the SDK knows it, so nothing is held against it
    shape = {}
    for kind in _both(described, newer if described else ()):
        ours, theirs = described.get(kind), newer.get(kind)
        if ours is None:
            shape[kind] = {}
        elif kind == "object":
            shape[kind] = _settled_object(ours, theirs or [], ("type", "role"))
        else:
            shape[kind] = limits = dict(ours)
            if kind == "array":
                limits["items"] = settled(ours["items"], (theirs or {}).get("items", {}))
            if "enum" in ours and theirs is not None:
                limits["enum"] = _both(ours["enum"], theirs.get("enum", ()))
                if "enum" not in theirs:
                    del limits["enum"]
            if "whole" in ours and theirs == {}:
                del limits["whole"]
    return shape


def _settled_object(described, newer, tags):
    if not described:
        return {}
    for key in tags:
        both = [*described, *newer]
        if len({tuple(_tags(v, key)) for v in both if _tags(v, key)}) < 2:
            continue
        rest = [tag for tag in tags if tag != key]

        def having(variants, name, key=key):
            return [v for v in variants if name in (_tags(v, key) or ())]

        names = reduce(_both, [_tags(v, key) or () for v in both])
        kinds = {n: _settled_object(having(described, n), having(newer, n), rest) for n in names}
        union = {"tag": key, "kinds": kinds}
        if untagged := [v for v in described if key not in v["required"]]:
            related = [v for v in newer if any(_tags(v, key) == _tags(u, key) for u in untagged)]
            union["untagged"] = _settled_object(untagged, related, rest)
        return union

    def field(variants, key):
        shapes = [v["fields"][key] for v in variants if key in v["fields"]]
        return reduce(either, shapes) if shapes else None

    keys = reduce(_both, [v["fields"] for v in (*described, *newer)], [])
    plain = {
        "fields": {key: settled(field(described, key), field(newer, key) or {}) for key in keys},
        "required": [k for k in keys if all(k in v["required"] for v in described)],
    }
    if further := [v["values"] for v in described if v["values"] is not None]:
        plain["values"] = settled(reduce(either, further), {})
    return plain


def _echoing(params, key, reply):
    """Return the SDK's parameters, with replies also allowed in the history under `key`."""
    shape = of_sdk(params)
    history = shape["object"][0]["fields"][key]["array"]
    history["items"] = either(history["items"], of_sdk(reply))
    return shape


def _numbered(shape, rows):
    """Add the shape to `rows`, which hold each distinct one once, and return its place."""
    row = {kind: dict(limits) for kind, limits in shape.items()}
    if "items" in row.get("array", ()):
        row["array"]["items"] = _numbered(row["array"]["items"], rows)
    limits = row.get("object", {})
    if "fields" in limits:
        limits["fields"] = {key: _numbered(v, rows) for key, v in limits["fields"].items()}
    if "values" in limits:
        limits["values"] = _numbered(limits["values"], rows)
    if "kinds" in limits:
        limits["kinds"] = {k: _numbered({"object": v}, rows) for k, v in limits["kinds"].items()}
    if "untagged" in limits:
        limits["untagged"] = _numbered({"object": limits["untagged"]}, rows)
    return rows.setdefault(json.dumps(row, separators=(",", ":")), len(rows))


def _corrected(schemas):
    """Add what the real API takes, though neither the description nor the SDK says so."""
    image = schemas["ChatCompletionRequestMessageContentPartImage"]["properties"]
    image["image_url"] = {"anyOf": [image["image_url"], {"type": "string"}]}
    searches = schemas["WebSearchTool"]["properties"]["type"]["enum"]
    schemas["ToolChoiceTypes"]["properties"]["type"]["enum"] += searches
    # Codex sends these two, and recordings show that the API takes them.
    schemas["CreateResponse"]["allOf"].append({"properties": {"client_metadata": {}}})
    for message in ("EasyInputMessage", "InputMessage"):
        schemas[message]["properties"]["id"] = {"type": "string"}
    return schemas


def table(source):
    document = yaml.load(source.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    description, rows, top = Description(_corrected(document["components"]["schemas"])), {}, {}
    top["credit"] = (
        f"Made by `python dev.py shapes` from OpenAI's API description "
        f"{document['info']['version']} and openai {openai.__version__}. See shapes.LICENSE."
    )
    sent = _echoing(CompletionCreateParamsStreaming, "messages", chat.ChatCompletionMessage)
    items = either(
        _echoing(ResponseCreateParamsStreaming, "input", responses.ResponseOutputItem),
        _echoing(beta_params.ResponseCreateParamsStreaming, "input", BetaResponseOutputItem),
    )
    for api, name, newer in [
        ("chat", "CreateChatCompletionRequest", sent),
        ("responses", "CreateResponse", items),
    ]:
        top[api] = _numbered(settled(description.shape({"$ref": name}), newer), rows)
    return json.dumps(top)[:-1] + ', "shapes": [\n' + ",\n".join(rows) + "\n]}\n"


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_file():
        sys.exit("Give the path of OpenAI's openapi.yaml.")
    TABLE.write_text(table(Path(sys.argv[1])), encoding="utf-8", newline="\n")
