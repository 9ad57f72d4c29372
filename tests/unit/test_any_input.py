"""Anything at all, in any field, is served or refused and is no failure of ours."""

import asyncio
import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tooldrill
from support import tools
from tooldrill.harness import reports
from tooldrill.harness.files import convert
from tooldrill.harness.judge import verdict
from tooldrill.harness.judge.evidence import Evidence, Outcome
from tooldrill.harness.judge.verdict import Run
from tooldrill.mockserver import cassette, scenario
from tooldrill.mockserver.model import Incoming
from tooldrill.mockserver.schema import samples, validation
from tooldrill.mockserver.session import Session
from tooldrill.mockserver.sources.replay import Replayer
from tooldrill.mockserver.sources.script.player import Player

CALL = {"call": "lookup", "args": {"city": "Paris"}}
SCRIPT = {
    "prompt": "Hi",
    "otherwise": "OK",
    "allow": ["chain"],
    "steps": [
        {
            "calls": [{**CALL, "as": "a", "returns": 1, "fault": "wrong_type"}],
            "say": "x",
            "repeat": 1,
        },
        {"say": "${a}", "fault": {"name": "rate_limit", "times": 1}, "delay": 0},
    ],
}
USER = {"role": "user", "content": [{"type": "text", "text": "Hi"}]}
ECHO = {"id": "c", "type": "function", "function": {"name": "lookup", "arguments": "{}"}}
SHAPE = {"type": "json_schema", "name": "n", "strict": True, "schema": tools.SCHEMAS["note"]}
BODIES = [
    {
        "messages": [
            USER,
            {"role": "assistant", "tool_calls": [ECHO]},
            {"role": "tool", "tool_call_id": "c", "content": "1"},
        ],
        "tools": tools.TOOLS,
        "tool_choice": {"type": "function", "function": {"name": "lookup"}},
        "stream": True,
        "stream_options": {"include_usage": True},
        "n": 1,
    },
    {"messages": [USER], "functions": [tools.TOOLS[0]["function"]], "function_call": "auto"},
    {
        "messages": [USER],
        "stop": ["Observation:"],
        "response_format": {"type": "json_schema", "json_schema": {**SHAPE, "strict": False}},
    },
    {
        "input": [
            USER,
            {"type": "function_call", "id": "fc_1", "call_id": "c", "name": "f", "arguments": ""},
            {"type": "function_call_output", "call_id": "c", "output": ""},
        ],
        "tools": tools.FLAT,
        "text": {"format": {**SHAPE, "strict": False}},
        "reasoning": {"effort": "low"},
        "include": [],
        "previous_response_id": None,
        "stream": True,
    },
]
WORDS = [
    "type",
    "id",
    "role",
    "name",
    "function",
    "$ref",
    "#",
    "tool",
    "${",
    "forever",
    "\ud800",
    "",
]
ANYTHING = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(WORDS)
    | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=3)
    ),
    max_leaves=5,
)


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


@st.composite
def damaged(draw, *originals):
    """A good value, with anything at all in some of its fields."""
    value = copy.deepcopy(draw(st.sampled_from(originals)))
    for _ in range(draw(st.integers(1, 3))):
        found = list(places(value))
        holder, key = found[draw(st.integers(0, len(found) - 1))]
        holder[key] = draw(ANYTHING)
    return value


def judged(session, source):
    evidence = Evidence(session.exchanges, session.conversations, Outcome("returned"), source)
    findings = verdict.judge(evidence)
    json.dumps(reports.to_data(Run("run", findings, session.exchanges)))
    return [finding.message for finding in findings if finding.blame == "tooldrill"]


@pytest.mark.slow
@settings(max_examples=400)
@given(
    damaged(*({"model": "m", **body} for body in BODIES)),
    st.sampled_from([SCRIPT, [{"say": "Hi"}]]),
)
def test_any_type_in_any_field_of_a_request(body, script):
    session = Session(Player([scenario.build(script)]))
    path = "/v1/responses" if "input" in body else "/v1/chat/completions"
    for _ in range(2):
        wire = asyncio.run(session.respond(Incoming("POST", path, json.dumps(body).encode())))
        assert wire.status in (200, 400, 404, 429)
    assert judged(session, "script") == []


@settings(max_examples=200)
@given(damaged(SCRIPT))
def test_any_type_in_any_field_of_a_scenario(data):
    try:
        built = scenario.build(data)
    except tooldrill.UsageError as error:
        assert str(error).startswith("scenario: ")
    else:
        assert scenario.dump(built)


REPLIES = [
    {"choices": [{"message": {"content": "x", "tool_calls": [ECHO]}, "finish_reason": "stop"}]},
    {
        "id": "r",
        "output": [
            {
                "type": "function_call",
                "id": "i",
                "call_id": "c",
                "name": "lookup",
                "arguments": "{}",
            }
        ],
    },
]
TAPES = [
    {
        "interactions": [
            {
                "request": {
                    "method": "POST",
                    "uri": uri,
                    "headers": {"a": ["b"]},
                    "parsed_body": body,
                },
                "response": {"status": {"code": 200}, "headers": {}, "parsed_body": reply},
            }
            for _ in range(2)
        ]
    }
    for uri, body, reply in [
        ("/chat/completions", BODIES[0], REPLIES[0]),
        ("/responses", BODIES[3], REPLIES[1]),
    ]
]


@settings(max_examples=200)
@given(damaged(*json.loads(json.dumps(TAPES))))
def test_any_type_in_any_field_of_a_cassette(data):
    try:
        tape = cassette.build(cassette.reader.Document("t.json", json.dumps(data).encode()))
    except tooldrill.UsageError as error:
        assert str(error).startswith("t.json")
        return
    session = Session(Replayer([tape]))
    for each in tape.interactions:
        asyncio.run(session.respond(each.incoming))
    assert judged(session, "replay") == judged(convert.transcript(tape), "lint") == []
    assert all(map(scenario.dump, convert.scenarios(tape)))


@settings(max_examples=200)
@given(st.lists(st.sampled_from([*"${}.[]'\"0r ", "${r", "__class__"])).map("".join), ANYTHING)
def test_any_reference(text, result):
    assert scenario.fill(scenario.escape(text), {}) == text
    try:
        scenario.fill(text, {"r": result})
    except scenario.BadReference as error:
        assert "${" in str(error)


@settings(max_examples=200)
@given(damaged(tools.SCHEMAS["lookup"], tools.SCHEMAS["note"]))
def test_any_schema(schema):
    try:
        assert validation.problems(schema, samples.sample(schema, 1)) == []
    except samples.CannotSample as error:
        assert "schema" in str(error)
