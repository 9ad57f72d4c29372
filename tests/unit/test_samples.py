"""The arguments that the audit makes up."""

from typing import Literal

import jsonschema_rs
import pydantic
import pytest

from tooldrill.mockserver.schema import samples


class Node(pydantic.BaseModel):
    label: str
    children: list["Node"]
    parent: "Node | None"


class Cat(pydantic.BaseModel):
    kind: Literal["cat"]


class Form(pydantic.BaseModel):
    tree: Node
    pet: Cat | int
    pair: tuple[int, str]
    unique: set[str] = pydantic.Field(min_length=3)
    code: str = pydantic.Field(pattern=r"^\d{5}-[A-Z]{2}$")
    short: str = pydantic.Field(max_length=2)
    share: float = pydantic.Field(gt=0, lt=1)
    price: float = pydantic.Field(multiple_of=0.05, ge=10)
    debt: int = pydantic.Field(le=-40)
    scores: dict[str, int]


FORMATS = [
    "date",
    "date-time",
    "time",
    "duration",
    "email",
    "uuid",
    "uri",
    "ipv4",
    "ipv6",
    "hostname",
]
SCHEMAS = [
    Form.model_json_schema(),
    Node.model_json_schema(),
    {"properties": {f: {"type": "string", "format": f} for f in FORMATS}, "required": FORMATS},
    {"allOf": [{"properties": {"a": {"const": 1}}, "required": ["a"]}, {"required": ["b"]}]},
    {"properties": {"next": {"anyOf": [{"$ref": "#"}, {"type": "null"}]}}, "required": ["next"]},
]


@pytest.mark.parametrize("schema", SCHEMAS)
def test_samples_are_valid(schema):
    for n in range(30):
        jsonschema_rs.validate(schema, samples.sample(schema, n), validate_formats=True)


def test_samples_are_harmless_and_tell_calls_apart():
    schema = {"properties": dict.fromkeys(["to", "url", "command", "query"], {"type": "string"})}
    assert samples.sample(schema, 7) == {
        "to": "td7x@example.invalid",
        "url": "https://example.invalid/td7x",
        "command": "echo td7x",
        "query": "test td7x",
    }


@pytest.mark.parametrize(
    "schema",
    [
        {"properties": {"a": {"$ref": "#"}}, "required": ["a"], "type": "object"},
        {"type": "integer", "minimum": 2, "maximum": 1},
        {"type": "array", "minItems": 10**9},
        {"type": "nonsense"},
    ],
)
def test_an_impossible_schema_is_turned_down(schema):
    with pytest.raises(samples.CannotSample):
        samples.sample(schema, 0)
