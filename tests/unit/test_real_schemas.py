"""Made-up arguments pass the validation of the libraries that wrote their schemas."""

import datetime
import decimal
import ipaddress
import json
import pathlib
import re
from typing import Annotated, Literal

import jsonschema_rs
import pydantic
import pytest
from hypothesis import given, settings

from support import TRAFFIC, needs_traffic
from tooldrill.mockserver.schema import samples
from tooldrill.strategies import arguments


def text(pattern, **limits):
    return Annotated[str, pydantic.Field(pattern=pattern, **limits)]


def at_least(count, kind):
    return Annotated[kind, pydantic.Field(min_length=count)]


Address = pydantic.create_model("住所", street=(str, ...))
KINDS = [
    *(pydantic.UUID1, pydantic.UUID5, pydantic.IPvAnyNetwork, pydantic.IPvAnyInterface),
    *(ipaddress.IPv6Network, pydantic.Base64Str, pydantic.Base64UrlBytes, pydantic.HttpUrl),
    *(pydantic.Json[list[int]], pydantic.AwareDatetime, pydantic.SecretStr),
    *(datetime.time, datetime.timedelta, decimal.Decimal, pathlib.Path, re.Pattern, Address),
    text(r"^sk_", min_length=30),
    text(r"\.csv$"),
    text(r"^[가-힣]{2,4}$"),
    text(r"^\p{Lu}\p{Ll}+$", min_length=5),
    text(r"^[[:xdigit:]]{40}$"),
    text(r"^([a-z]{2}-)+\d$", min_length=20, max_length=24),
    at_least(5, set[text(r"^[A-Z]{2}$")]),
    at_least(2, set[bool]),
    at_least(7, set[Literal[*"abcdefg"]]),
    at_least(35, set[int]),
    at_least(2, dict[Literal["x", "y"], float]),
    at_least(2, dict[text(r"^env_[a-z]+$"), int]),
    at_least(1, dict[pydantic.UUID4, bool]),
    Annotated[int, pydantic.Field(ge=0, gt=5, multiple_of=7)],
]


@pytest.mark.parametrize("kind", KINDS, ids=range(len(KINDS)))
def test_pydantic_accepts_them(kind):
    model = pydantic.create_model("Model", value=(kind, ...))
    for n in range(5):
        model.model_validate_json(json.dumps(samples.sample(model.model_json_schema(), n)))


Mixed = pydantic.create_model(
    "Mixed", **{f"v{i}": (kind, ...) for i, kind in enumerate(KINDS[17:26])}
)


@settings(max_examples=15)
@given(arguments(Mixed.model_json_schema()))
def test_pydantic_accepts_drawn_ones(value):
    Mixed.model_validate_json(json.dumps(value))


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({"allOf": [{"pattern": "^a-"}, {"pattern": r"\.z$"}], "minLength": 12}, r"a-.{8,}\.z"),
        ({"pattern": r"^(?=.*[A-Z])(?=.*\d)(?<a>.{8,})$"}, r".{8,}"),
        ({"pattern": r"^\d{4}-\d{2}-\d{2}$"}, "2030-01-04"),
        ({"pattern": r"\A[\w-.]+\Z"}, "td3x"),
        ({"format": "time", "pattern": r"^\d\d:\d\d$"}, "12:04"),
        ({"pattern": r"^https://.+\.pdf$"}, r"https://example\.invalid/.*"),
        ({"format": "uri", "pattern": r"^https://a\.test/.+"}, r"https://a\.test/td3x"),
        ({"$ref": "#/$defs/a%20b~1c", "$defs": {"a b/c": {"const": "found"}}}, "found"),
        ({"type": "array", "items": [{"const": 1}, {"const": 2}]}, r"\[1, 2\]"),
        ({"type": "integer", "minimum": 4, "maximum": 5, "exclusiveMinimum": True}, "5"),
    ],
)
def test_what_zod_and_older_drafts_write(schema, expected):
    assert re.fullmatch(expected, str(samples.sample(schema, 3)))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("subscription velocity profile hostility email_subject file_content", "test td3x"),
        ("city destinationCity cities street_address", "Paris td3x"),
        ("email_address recipients userEmail", "td3x@example.invalid"),
        ("filePath file_name path_to_input", "tooldrill-td3x.txt"),
        ("imageURL image_urls url_to_fetch", "https://example.invalid/td3x"),
        ("command_line shellCommand", "echo td3x"),
        ("city_id zip_code threadID", "td3x"),
        ("start_date", "2030-01-04"),
        ("end_date", "2030-01-05"),
    ],
)
def test_a_name_counts_by_its_words(names, expected):
    schema = {"properties": dict.fromkeys(names.split(), {"type": "string"})}
    assert samples.sample(schema, 3) == dict.fromkeys(names.split(), expected)


@needs_traffic
def test_every_tool_of_a_real_mcp_server_gets_a_plausible_call():
    tools = json.loads((TRAFFIC / "github_mcp_tools.json").read_bytes())
    assert len(tools) == 117
    for tool in tools:
        call = samples.sample(tool["parameters"], 3)
        jsonschema_rs.validate(tool["parameters"], call, validate_formats=True)
        assert not any(isinstance(value, float) for key, value in call.items() if "umber" in key)
        assert not any(" " in call.get(key, "") for key in ("owner", "repo", "branch", "sha"))
        assert call.get("since", "2030-").startswith("2030-")
