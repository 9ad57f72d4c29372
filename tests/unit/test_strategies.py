"""The Hypothesis strategies for arguments."""

import datetime
import json

import jsonschema_rs
import pydantic
import pytest
from hypothesis import given

from support import tools
from tooldrill.strategies import arguments, malformed_arguments


class Order(pydantic.BaseModel):
    code: str = pydantic.Field(pattern=r"^\d{3}$")
    due: datetime.date | None
    share: float = pydantic.Field(gt=0, le=1)
    parts: list["Order"] = []


@given(arguments(Order.model_json_schema()))
def test_arguments_are_valid(value):
    Order.model_validate(value)


@given(malformed_arguments(tools.TOOLS[0]))
def test_malformed_arguments_are_not(text):
    with pytest.raises(ValueError):
        jsonschema_rs.validate(tools.SCHEMAS["lookup"], json.loads(text))


def test_arguments_range_over_the_schema():
    seen = []

    @given(arguments(Order.model_json_schema()))
    def collect(order):
        seen.append(order)

    collect()
    assert {order["due"] is None for order in seen} == {True, False}
    assert {"parts" in order for order in seen} == {True, False}
    assert any(len(order.get("parts", ())) > 1 for order in seen)
    assert any(0 < order["share"] < 1 for order in seen)
