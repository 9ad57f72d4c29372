"""The public Hypothesis strategies."""

import contextlib
import datetime
import json

import httpx2
import jsonschema_rs
import openai
import pydantic
import pytest
from hypothesis import given, settings

import tooldrill
from support import bugs, tools
from support.loops import Loop, Responses, Streamed
from tooldrill.strategies import arguments, conversations, malformed_arguments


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


@pytest.mark.parametrize("loop", [Loop, Streamed, Responses])
@settings(max_examples=20)
@given(script=conversations(tools.TOOLS))
def test_a_correct_loop_survives_any_conversation(loop, script):
    giving_up = contextlib.suppress(tools.GaveUp, openai.APIError, httpx2.HTTPError)
    with giving_up, tooldrill.Drill() as drill:
        drill.play(script)
        drill.watch(tools.lookup, tools.note)
        loop().ask()
    assert drill.runs[0].ok


def test_a_failure_shrinks_to_its_cause():
    tried = []

    @given(conversations(tools.TOOLS, faults=()))
    def test(script):
        tried.append(script)
        with tooldrill.Drill() as drill:
            drill.play(script)
            bugs.OnlyFirstCall().ask()

    with pytest.raises(tooldrill.DrillFailed, match="protocol.unanswered_call"):
        test()
    assert [len(step.calls) for step in tried[-1].steps] == [2, 0]
