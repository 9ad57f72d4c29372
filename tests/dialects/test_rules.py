"""Each rule refuses, or warns about, a real HTTP request, and none refuses real traffic."""

import json

import httpx2
import pytest

import tooldrill
from support import (
    TRAFFIC,
    by_kind,
    findings_of,
    needs_traffic,
)
from support.wire import incoming, parsed
from tooldrill.mockserver import dialects

USER = {"role": "user", "content": "Hi"}
EMPTY = {"type": "object", "properties": {}}
STRICT = {**EMPTY, "additionalProperties": False}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": []}


def call(id="a", **function):
    return {"id": id, "type": "function", "function": {"name": "f", "arguments": "{}", **function}}


def asks(*calls):
    return {"role": "assistant", "tool_calls": list(calls)}


def result(id="a", content="ok"):
    return {"role": "tool", "tool_call_id": id, "content": content}


def tool(**function):
    return {"type": "function", "function": {"name": "f", **function}}


def chat(*messages, **more):
    return "chat/completions", {"model": "m", "messages": [USER, *messages], **more}


def schema(parameters, **more):
    return chat(tools=[tool(parameters=parameters, **more)])


def having(property, strict=True):
    return schema({**STRICT, "properties": {"p": property}, "required": ["p"]}, strict=strict)


def responses(*items, **more):
    return "responses", {"model": "m", "input": [USER, *items], **more}


def item(**more):
    return {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}", **more}


def output(**more):
    return {"type": "function_call_output", "call_id": "c", "output": "ok", **more}


# By rule: a request that breaks it, the error's param and code, and a part of its text.
CASES = {
    "invalid_messages": (
        chat({"role": "bot", "content": ""}),
        "messages[1].role",
        "invalid_value",
        "Invalid value: 'bot'.",
    ),
    "empty_messages": (
        ("chat/completions", {"model": "m", "messages": []}),
        "messages",
        "empty_array",
        "Invalid 'messages': empty array. Expected an array with minimum length 1, "
        "but got an empty array instead.",
    ),
    "empty_tool_calls": (
        chat({**asks(), "content": "x"}),
        "messages[1].tool_calls",
        "empty_array",
        "Invalid 'messages[1].tool_calls': empty array.",
    ),
    "too_many_calls": (
        chat(asks(*[call()] * 129), result()),
        "messages[1].tool_calls",
        "array_above_max_length",
        "maximum length 128, but got an array with length 129 instead.",
    ),
    "incomplete_call": (
        chat(asks({**call(), "type": None}), result()),
        "messages[1].tool_calls[0].type",
        "missing_required_parameter",
        "Missing required parameter: 'messages[1].tool_calls[0].type'.",
    ),
    "arguments_not_string": (
        chat(asks(call(arguments={})), result()),
        "messages[1].tool_calls[0].function.arguments",
        "invalid_type",
        "expected a string, but got an object instead.",
    ),
    "empty_call_name": (
        chat(asks(call(name="")), result()),
        "messages[1].tool_calls[0].function.name",
        "empty_string",
        "empty string. Expected a string with minimum length 1",
    ),
    "invalid_call_name": (
        chat(asks(call(name="a.b")), result()),
        "messages[1].tool_calls[0].function.name",
        "invalid_value",
        "matches the pattern '^[a-zA-Z0-9_-]+$'.",
    ),
    "content_not_string": (
        chat(asks(call()), result(content={})),
        "messages[2].content",
        "invalid_type",
        "expected one of a string or array of objects, but got an object instead.",
    ),
    "content_not_parts": (
        chat(asks(call()), result(content=[{"a": 1}])),
        "messages[2].content[0].type",
        "missing_required_parameter",
        "Missing required parameter",
    ),
    "content_too_long": (
        chat({**USER, "content": "x" * 10485761}),
        "messages[1].content",
        "string_above_max_length",
        "maximum length 10485760",
    ),
    "null_content": (
        chat(asks(call()), result(content=None)),
        "messages.[2].content",
        None,
        "Invalid value for 'content': expected a string, got null.",
    ),
    "misplaced_image": (
        chat(asks(call()), result(content=[{"type": "image_url"}])),
        "messages[2]",
        "invalid_value",
        "with role 'tool' contains an image URL.",
    ),
    "missing_model": (chat(model=None), None, None, "you must provide a model parameter"),
    "invalid_tool": (
        responses(tools=[tool()]),
        "tools[0].name",
        "missing_required_parameter",
        "Missing required parameter: 'tools[0].name'.",
    ),
    "empty_tools": (chat(tools=[]), "tools", "empty_array", "Invalid 'tools': empty array."),
    "too_many_tools": (
        chat(tools=[tool(name=f"f{i}") for i in range(129)]),
        "tools",
        "array_above_max_length",
        "array too long",
    ),
    "long_tool_name": (
        chat(tools=[tool(name="f" * 65)]),
        "tools[0].function.name",
        "string_above_max_length",
        "maximum length 64",
    ),
    "invalid_tool_name": (
        chat(tools=[tool(name="get weather")]),
        "tools[0].function.name",
        "invalid_value",
        "does not match pattern",
    ),
    "functions_with_tools": (
        chat(tools=[tool()], functions=[{"name": "g"}]),
        None,
        None,
        "'functions' and 'tools' cannot both be provided.",
    ),
    "choice_without_tools": (
        chat(tool_choice="none"),
        "tool_choice",
        None,
        "'tool_choice' is only allowed when 'tools' are specified.",
    ),
    "parallel_without_tools": (
        chat(parallel_tool_calls=False),
        "parallel_tool_calls",
        None,
        "is only allowed when 'tools' are specified.",
    ),
    "choice_without_functions": (
        chat(function_call="auto"),
        "function_call",
        None,
        "is only allowed when 'functions' are specified.",
    ),
    "invalid_choice": (
        chat(tools=[tool()], tool_choice={"name": "f"}),
        None,
        None,
        "'$.tool_choice' is invalid.",
    ),
    "choice_not_in_tools": (
        responses(tool_choice="required"),
        "tool_choice",
        None,
        "Tool choice 'required' must be specified with 'tools' parameter.",
    ),
    "tools_with_reasoning": (
        chat(tools=[tool()], model="gpt-5.6"),
        "reasoning_effort",
        None,
        "Function tools with reasoning_effort are not supported for gpt-5.6 in",
    ),
    "stream_options_without_stream": (
        chat(stream_options={}),
        "stream_options",
        None,
        "only allowed when 'stream' is enabled.",
    ),
    "invalid_input": (responses(result()), "input[1]", "invalid_value", "Invalid value: 'tool'."),
    "output_not_string": (
        responses(item(), output(output={})),
        "input[2].output",
        "invalid_type",
        "but got an object instead.",
    ),
    "invalid_call_id": (
        responses(item(call_id=""), output(call_id="")),
        "input[1].call_id",
        "empty_string",
        "Invalid 'input[1].call_id': empty string",
    ),
    "invalid_item_id": (
        responses(item(id="call_1"), output()),
        "input[1].id",
        "invalid_value",
        "Expected an ID that begins with 'fc'.",
    ),
    "reasoning_status": (
        responses({**REASONING, "status": None}, item(), output()),
        "input[1].status",
        "unknown_parameter",
        "Unknown parameter: 'input[1].status'.",
    ),
    "previous_response_not_found": (
        responses(previous_response_id="resp_1"),
        "previous_response_id",
        "previous_response_not_found",
        "Previous response with id 'resp_1' not found.",
    ),
    "item_not_stored": (
        responses({"type": "item_reference", "id": "fc_1"}, store=False),
        "input",
        None,
        "Items are not persisted when `store` is set to false.",
    ),
    "duplicate_item": (
        responses(item(id="fc_1"), item(id="fc_1"), output()),
        "input",
        None,
        "Duplicate item found with id fc_1.",
    ),
    "reasoning_alone": (
        responses(REASONING, USER),
        "input",
        None,
        "Item 'rs_1' of type 'reasoning' was provided without its required following item.",
    ),
    "orphan_output": (
        responses(output()),
        "input",
        None,
        "No tool call found for function call output with call_id c.",
    ),
    "unanswered_function_call": (
        responses(item()),
        "input",
        None,
        "No tool output found for function call c.",
    ),
    "missing_call_id": (
        chat(asks(call()), {"role": "tool", "content": ""}),
        "messages.[2].tool_call_id",
        None,
        "Missing parameter 'tool_call_id': messages with role 'tool' must have a 'tool_call_id'.",
    ),
    "missing_function_name": (
        chat({"role": "function", "content": ""}),
        "messages.[1].name",
        None,
        "Missing parameter 'name': messages with role 'function' must have a 'name'.",
    ),
    "orphan_result": (
        chat(result()),
        "messages.[1].role",
        None,
        "must be a response to a preceeding message with 'tool_calls'.",
    ),
    "unknown_call_id": (
        chat(asks(call()), result("b")),
        "messages.[2].tool_call_id",
        None,
        "'tool_call_id' of 'b' not found in 'tool_calls' of previous message.",
    ),
    "duplicate_result": (
        chat(asks(call()), result(), result()),
        "messages.[3].tool_call_id",
        None,
        "Duplicate value for 'tool_call_id' of 'a', in messages[2] and messages[3].",
    ),
    "unanswered_call": (
        chat(asks(call(), call("b"), call("c")), result()),
        "messages",
        None,
        "The following tool_call_ids did not have response messages: b, c",
    ),
    "tool_calls_with_functions": (
        chat(asks(call()), result(), functions=[{"name": "f"}]),
        "messages.[1].tool_calls",
        None,
        "'tool_calls' cannot be used when 'functions' are present.",
    ),
}
# The same, for those whose param and code are all alike.
SCHEMAS = {
    "schema_not_object": (schema({"properties": {}}), """'type: "object"', got 'type: "None"'."""),
    "schema_root_union": (schema({**EMPTY, "anyOf": [{}]}), "'enum'/'not' at the top level."),
    "schema_missing_items": (
        having({"type": "array"}, strict=False),
        "In context=('properties', 'p'), array schema missing items.",
    ),
    "schema_missing_properties": (
        schema({"type": "object"}),
        "In context=(), object schema missing",
    ),
    "strict_open_object": (having(EMPTY), "'additionalProperties' is required to be supplied"),
    "strict_optional_property": (
        schema({**STRICT, "properties": {"p": {}}}, strict=True),
        "Missing 'p'.",
    ),
    "strict_format": (having({"type": "string", "format": "uri"}), "'uri' is not a valid format."),
    "strict_one_of": (having({"oneOf": [{}]}), "'oneOf' is not permitted."),
    "strict_ref_siblings": (having({"$ref": "#", "description": ""}), "keywords {'description'}."),
    "schema_invalid_id": (schema({**EMPTY, "$id": "a b"}), "'a b' is not a 'uri-reference'."),
}
for name, (request, text) in SCHEMAS.items():
    CASES[name] = request, "tools[0].function.parameters", "invalid_function_parameters", text
WARNINGS = {
    "long_call_id": chat(asks(call("a" * 41)), result("a" * 41)),
    "long_content": chat({**USER, "content": "x" * 1048577}),
    "long_description": chat(tools=[tool(description="x" * 1048577)]),
    "duplicate_tool": chat(tools=[tool(), tool()]),
    "chosen_tool_missing": chat(
        tools=[tool()], tool_choice={"type": "function", "function": {"name": "g"}}
    ),
    "unknown_parameter": chat(temprature=1),
    "strict_doubtful_keyword": having({"type": "string", "contentEncoding": "base64"}),
    "schema_typo": having({"type": "string", "desciption": ""}),
    "schema_unknown_required": schema({**EMPTY, "required": ["p"]}),
}
ACCEPTED = [
    chat(
        {**asks(call()), "content": "", "refusal": None, "parsed": None}, {**result(), "name": "f"}
    ),
    chat(asks(call(), call("b")), result("b"), result()),
    chat(USER, {"role": "system", "content": ""}, tool_choice=None, tools=None, stop=[]),
    chat({"role": "function", "name": "f", "content": None}),
    chat({"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}),
    chat(tools=[tool(parameters={}), {"type": "custom", "custom": {"name": "g"}}]),
    having({"type": "object"}, strict=False),
    chat(tools=[tool(description="x" * 5000)]),
    responses({**USER, "type": "message", "id": "msg_1"}, client_metadata={"turn": "1"}),
    responses(output(call_id=None, name="notify")),
    responses(tools=[], tool_choice="auto"),
    responses(item(status=None), output(output=[{"type": "input_text", "text": ""}])),
    responses(
        tools=[{"type": "web_search"}, {"type": "function", "name": "f", "parameters": EMPTY}]
    ),
]


def send(request, **keys):
    replies = []

    def app():
        url = f"{tooldrill.Drill().base_url}/{request[0]}"
        replies.append(httpx2.post(url, json=request[1]))

    return findings_of(app, {"say": "Hello"}, **keys), replies[0]


def test_every_rule_has_a_case():
    elsewhere = {"context_length", "reasoning_dropped", *by_kind.RULES}
    elsewhere |= {added.rule for row in dialects.COMPATIBLE.values() for added in row.adds}
    ours = {rule.name for api in ("chat", "responses") for rule in dialects.DIALECTS[api].rules}
    assert {*CASES, *WARNINGS, *elsewhere} == ours


@pytest.mark.parametrize("name", CASES)
def test_a_refusal_is_in_the_real_words(name):
    request, param, code, text = CASES[name]
    findings, reply = send(request)
    error = reply.json()["error"]
    assert findings == [f"protocol.{name}"]
    assert reply.status_code == (404 if name == "item_not_stored" else 400)
    assert (error["type"], error["param"], error["code"]) == ("invalid_request_error", param, code)
    assert text in error["message"]


def test_reasoning_must_be_followed_by_its_own_message_and_not_by_a_copy():
    copy = {"role": "assistant", "content": "Hello"}
    findings, reply = send(responses(REASONING, copy, USER))
    assert (findings, reply.status_code) == (["protocol.reasoning_alone"], 400)
    findings, reply = send(responses(copy, USER))
    assert (findings, reply.status_code) == ([], 200)


@pytest.mark.parametrize("name", WARNINGS)
def test_what_is_not_established_only_warns(name):
    findings, _ = send(WARNINGS[name], otherwise="OK")
    assert [f for f in findings if f.startswith("protocol")] == [f"protocol.{name}?"]


@pytest.mark.parametrize("request_", ACCEPTED)
def test_an_odd_request_that_the_real_api_takes_is_accepted(request_):
    findings, reply = send(request_)
    assert (findings, reply.status_code) == ([], 200)


@pytest.mark.parametrize(
    ("request_", "text"),
    [
        (chat(model="gpt-4o", tools=[tool()]), "(5 in the messages, 40 in the functions)."),
        (chat(model="gpt-5"), "Input tokens exceed the configured limit of 2 tokens."),
        (responses(), "Your input exceeds the context window of this model."),
    ],
)
def test_a_context_limit(request_, text):
    findings, reply = send(request_, context_limit=2)
    assert findings == ["protocol.context_length"]
    assert reply.json()["error"]["code"] == "context_length_exceeded"
    assert text in reply.json()["error"]["message"]


@pytest.mark.parametrize(
    ("model", "effort", "refused"),
    [
        ("gpt-5.2", "low", False),
        ("gpt-5.4-mini", None, False),
        ("gpt-5.4-mini", "low", True),
        ("gpt-5.10", None, True),
        ("gpt-6-sol", None, True),
        ("gpt-6-sol", "none", False),
        ("gpt-11", "high", True),
        ("gpt-35-turbo", None, False),
    ],
)
def test_which_models_refuse_tools_with_reasoning(model, effort, refused):
    _, reply = send(chat(tools=[tool()], model=model, reasoning_effort=effort))
    assert (reply.status_code == 400) == refused


def test_a_rule_can_be_switched_off():
    findings, reply = send(chat(tools=[]), rules_off=["empty_tools"])
    assert (findings, reply.status_code) == ([], 200)


@needs_traffic
def test_real_traffic_is_judged_as_the_real_api_judged_it():
    accepted = 0
    for line in (TRAFFIC / "exchanges.jsonl").read_bytes().splitlines():
        row, memory = json.loads(line), dialects.Memory(partial=True)
        if row["provider"] == "openai":
            request = parsed(incoming(row["path"], row["request"]), memory)
            refusals = [
                v.error for v in dialects.check(request, dialects.Context(memory)) if v.rule.refuses
            ]
            accepted += row["status"] == 200
            if refusals:
                assert row["status"] != 200, (row["file"], refusals[0])
                assert refusals[0].message == row["response"]["error"]["message"]
    assert accepted > 500
