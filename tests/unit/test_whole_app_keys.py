"""The keys for whole apps: read, written, in the schema, and refused with their cause."""

import jsonschema_rs
import pytest
import yaml

from tooldrill.mockserver import scenario
from tooldrill.mockserver.support.errors import FileError

EVERY_KEY = """
when: {model: "gpt-*", system: Help, user: refund, tools: [refund], format: answer}
routes:
  POST /v1/moderations: {results: [{flagged: true}]}
steps:
  - call: refund
    expect: {tools: refund}
    fault: {name: http, status: 429, message: Slow down, headers: {retry-after: 2}, times: 2}
  - {say: Done, usage: {input: 9, cached: 8, output: 7, reasoning: 6}, finish: length, pace: 0.5}
others:
  - when: {tools: []}
    sequence: true
    optional: true
    steps:
      - {say: a, fault: {name: stall, seconds: 3}}
      - {say: b, fault: {name: keep_alive, times: 2}}
"""
SAY = [{"say": "Hi"}]


def test_every_key_is_written_as_it_was_read():
    read = scenario.build(yaml.safe_load(EVERY_KEY))
    written = yaml.safe_load(scenario.dump(read))
    assert scenario.build(written) == read
    assert written["others"] == yaml.safe_load(EVERY_KEY)["others"]
    for data in (written, yaml.safe_load(EVERY_KEY)):
        jsonschema_rs.validate(scenario.json_schema(), data)


def step(**keys):
    return {"steps": [{"say": "Hi", **keys}]}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"when": {"sytem": "x"}}, "Did you mean 'system'"),
        ({"when": {}}, "expected a matcher"),
        ({"when": "billing"}, "expected a matcher"),
        ({"when": {"tools": None}}, r"or \[\] for no tools"),
        ({"when": {"model": ["a"]}}, "must be text"),
        ({"sequence": "yes"}, "true or false"),
        ({"others": {"when": {"user": "x"}}}, "must be a list"),
        ({"others": [{"steps": SAY}]}, "needs `when`"),
        ({"others": [{"when": {"user": "x"}, "steps": [{"sey": 1}]}]}, "entry 1, step 1: unknown"),
        ({"others": [{"when": {"user": "x"}, "steps": SAY, "others": []}]}, "another level"),
        ({"routes": {"/v1/x": {}}}, "not a route"),
        ({"vars": ["a"]}, "must be a mapping"),
        (step(usage={"prompt_tokens": 1}), "Did you mean 'input'"),
        (step(usage={"input": -1}), "whole number"),
        (step(finish="stop"), "`length` or `content_filter`"),
        (step(pace="slow"), "number of seconds"),
        (step(fault={"name": "http", "status": 200}), "from 400 to 599"),
        (step(fault={"name": "http", "headers": ["a"]}), "must be a mapping"),
    ],
)
def test_the_loader_and_the_schema_both_refuse(data, cause):
    data = {"steps": SAY, **data}
    with pytest.raises(FileError, match=cause):
        scenario.build(data)
    assert not jsonschema_rs.is_valid(scenario.json_schema(), data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"routes": {"POST /v1/responses": {}}}, "is the model's"),
        ({"vars": {"f": 1}, "steps": [{"call": "f"}]}, "also a tool or a label"),
        ({"vars": {"x": 1}, "steps": [{"call": "f", "as": "x"}]}, "also a tool or a label"),
        ({"vars": {"x": object()}}, "must be JSON data"),
        ({"vars": {"x": {"a": 1}}, **step(say="${x.b}")}, "finds no 'b'"),
        ({"vars": {"city": 1}, **step(say="${citty}")}, "Did you mean 'city'"),
        (step(usage={"input": 1, "cached": 2}), "a part of `input`"),
        (step(fault={"name": "quota", "status": 500}), "only for the fault http"),
        (step(fault={"name": "http", "headers": {"a": "b\r\nc: d"}}), "one line"),
        (step(fault={"name": "http", "headers": {"a b": "c"}}), "name of a header"),
        (step(fault={"name": "http", "headers": {"Content-Length": 1}}), "sets Content-Length"),
    ],
)
def test_what_only_the_loader_can_see(data, cause):
    with pytest.raises(FileError, match=cause):
        scenario.build({"steps": SAY, **data})
