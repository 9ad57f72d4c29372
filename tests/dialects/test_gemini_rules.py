"""Each of Gemini's rules refuses, or warns about, a request, and none refuses real traffic."""

import base64
import json
import os

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import TRAFFIC, findings_of, needs_traffic
from support.wire import incoming, parsed
from tooldrill.mockserver import dialects
from tooldrill.mockserver.dialects.gemini import signatures
from tooldrill.mockserver.model import Reply
from tooldrill.mockserver.schema import validation

NEW, OLD = "gemini-3-flash-preview", "gemini-2.5-flash"
SIGNED = signatures.new()
HI = {"role": "user", "parts": [{"text": "Hi"}]}


def call(signature=SIGNED, **fields):
    return {"functionCall": {"name": "f", "args": {}, **fields}, "thoughtSignature": signature}


def response(**fields):
    return {"functionResponse": {"name": "f", "response": {"result": 1}, **fields}}


def model(*parts):
    return {"role": "model", "parts": list(parts)}


def user(*parts):
    return {"role": "user", "parts": list(parts)}


def chat(*contents, on=NEW, **more):
    return on, {"contents": [HI, *contents], **more}


def declaring(*functions, **more):
    return chat(tools=[{"functionDeclarations": [{"name": "f", **f} for f in functions]}], **more)


def having(schema):
    return declaring({"parameters": {"type": "OBJECT", "properties": {"p": schema}}})


def signed(signature, **more):
    return chat(model(call(signature)), user(response()), **more)


PARAMETERS = "tools[0].function_declarations[0].parameters"
# By rule: a request that breaks it, and words of the real API's refusal.
REFUSED = {
    "schema_keyword": (
        having({"type": "STRING", "const": "a"}),
        f"Unknown name \"const\" at '{PARAMETERS}.properties[0].value': Cannot find field.",
    ),
    "schema_type_list": (having({"type": ["string", "null"]}), "not repeating, cannot start list."),
    "enum_not_strings": (having({"enum": ["a", 2]}), "value.enum[1]' (TYPE_STRING), 2"),
    "invalid_tool_name": (declaring({"name": "1st"}), "[0].name: Invalid function name. Must"),
    "schema_missing_items": (
        having({"any_of": [{"type": "array"}]}),
        f"* GenerateContentRequest.{PARAMETERS}.properties[p].any_of[0].items: missing field.\n",
    ),
    "schema_unknown_required": (
        having({"type": "OBJECT", "required": ["q"]}),
        "properties[p].required[0]: property is not defined\n",
    ),
    "enum_on_other_type": (having({"type": "INTEGER", "enum": ["1"]}), "only allowed for STRING"),
    "duplicate_tool": (declaring({}, {}), "Duplicate function declaration found: f"),
    "content_not_object": (chat(systemInstruction="Be brief."), "at 'system_instruction' (type."),
    "response_not_object": (
        chat(model(call()), user(response(response="ok"))),
        "Invalid value at 'contents[2].parts[0].function_response.response' "
        '(type.googleapis.com/google.protobuf.Struct), "ok"',
    ),
    "response_reference": (
        chat(model(call()), user(response(response={"all": [{"$ref": "#/$defs/City"}]}))),
        "The referenced name `#/$defs/City` in function_response.response does not match",
    ),
    "args_not_object": (chat(model(call(args=[])), user(response())), 'Unknown name "args" at'),
    "signature_not_base64": (signed("b'\\x12'"), "(TYPE_BYTES), Base64 decoding failed for \"b'"),
    "empty_contents": ((NEW, {"contents": []}), "contents: contents is not specified\n"),
    "empty_parts": (chat({"role": "model"}, HI), "[1].parts: contents.parts must not be empty.\n"),
    "empty_part": (chat(user({"text": None})), "contents[1].parts[0].data: required oneof field"),
    "missing_function_name": (chat(model(call()), user(response(name=""))), "cannot be empty.\n"),
    "orphan_result": (chat(user(response())), "response turn comes immediately after a function"),
    "history_starts_with_call": (
        (NEW, {"contents": [model(call()), user(response())]}),
        "function call turn comes immediately after a user turn",
    ),
    "ends_with_model_turn": (
        chat(model({"text": "Well"}), on="gemini-3.8-flash"),
        "Requests ending with a model turn are not supported.",
    ),
    "missing_thought_signature": (signed(None), "function call `default_api:f` , position 2."),
    "corrupted_thought_signature": (signed(SIGNED[:30]), "Corrupted thought signature."),
    "context_length": (chat(user({"text": "x" * 9000})), "number of tokens allowed (2000)."),
}
WARNED = {
    "unknown_field": chat(temperature=0),
    "two_schemas": declaring({"parameters": {"type": "OBJECT"}, "parametersJsonSchema": {"a": 1}}),
    "json_with_tools": declaring(
        {}, on=OLD, generationConfig={"responseMimeType": "application/json"}
    ),
    "unknown_role": chat(model(call()), {**user(response()), "role": "function"}),
    "thought_signature_dropped": signed(None, on=OLD),
    "response_count": chat(model(call(), call(None)), user(response())),
    "response_mismatch": chat(model(call(id="a")), user(response(id="b"))),
    "text_after_responses": chat(model(call()), user(response(), {"text": "Go on."})),
}
ACCEPTED = {
    "no properties": declaring({"parameters": {"type": "object", "properties": {}}}),
    "a property named as a keyword": having({"properties": {"const": {"type": "STRING"}}}),
    "JSON Schema": declaring({"parameters_json_schema": {"type": ["object"], "const": {}}}),
    "a reference in JSON Schema": declaring({"parametersJsonSchema": {"$ref": "#/$defs/a"}}),
    "a reference before Gemini 3": chat(
        model(call()), user(response(response={"$ref": "#/a"})), on=OLD
    ),
    "a reference to a file": chat(
        model(call()),
        user(response(response={"$ref": "a.png"}, parts={"inlineData": {"displayName": "a.png"}})),
    ),
    "objects for lists": (NEW, {"contents": {"parts": {"text": "Hi"}}, "tools": {}}),
    "a call in each content": chat(model(call()), model(call(None)), user(response(), response())),
    "a response in each": chat(model(call(), call(None)), user(response()), user(response())),
    "another order": chat(
        model(call(), call(None, name="g")), user(response(name="g"), response())
    ),
    "an id on one side": chat(model(call()), user(response(id="a"))),
    "empty text and response": chat(model({"text": ""}, call()), user(response(response={}))),
    "unsigned in an earlier turn": chat(
        model(call(None)), user(response()), model({"text": "."}), HI
    ),
    "unsigned before 2.5": signed(None, on="gemini-2.0-flash"),
    "the other alphabet": signed(SIGNED.replace("+", "-").replace("/", "_").rstrip("=")),
    "another server's signature": signed("EsQBCsEBAXLI2nw"),
    "a placeholder": signed("skip_thought_signature_validator"),
    "a call in the cache": (
        NEW,
        {"cachedContent": "cachedContents/a", "contents": user(response())},
    ),
}


def sent(name, body, **keys):
    """The reply, and the findings."""
    replies = []

    def app():
        url = os.environ["GOOGLE_GEMINI_BASE_URL"] + f"/v1beta/models/{name}:generateContent"
        replies.append(httpx2.post(url, json=body, trust_env=False, verify=False))

    found = findings_of(app, {"say": "Hello"}, context_limit=2000, **keys)
    return replies[0], found


def violations(name, body):
    request = parsed(incoming(f"/v1beta/models/{name}:generateContent", body))
    return dialects.check(request, dialects.Context(dialects.Memory()))


def test_each_rule_has_a_case():
    rules = dialects.DIALECTS["gemini"].rules
    assert {r.name: r.refuses for r in rules} == {n: n in REFUSED for n in {**REFUSED, **WARNED}}


@pytest.mark.parametrize("rule", REFUSED)
def test_it_refuses_in_the_real_apis_words_unless_the_rule_is_off(rule):
    request, words = REFUSED[rule]
    reply, found = sent(*request)
    error = reply.json()["error"]
    assert (reply.status_code, error["code"], error["status"]) == (400, 400, "INVALID_ARGUMENT")
    assert words in error["message"]
    assert found == [f"protocol.{rule}"]
    assert sent(*request, rules_off=[rule])[0].status_code == 200


@pytest.mark.parametrize("key", ["$ref", "ref", "$defs"])
def test_parameters_cannot_refer_to_definitions(key):
    [found] = violations(*having({key: "#/$defs/a"}))
    assert found.rule.refuses and f'Unknown name "{key}"' in found.error.message


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("name", "is_signed"), [(NEW, True), ("gemini-12", True), (OLD, False)])
def test_a_plain_answer_is_signed_from_gemini_3_on(name, is_signed, stream):
    method = "streamGenerateContent" if stream else "generateContent"
    request = parsed(incoming(f"/v1beta/models/{name}:{method}", chat()[1]))
    wire = dialects.render(request, Reply("A rather long answer"), dialects.Memory())
    sent = json.loads(b"".join(wire.frames))
    chunks = sent if stream else [sent]
    *earlier, last = [p for chunk in chunks for p in chunk["candidates"][0]["content"]["parts"]]
    assert not any("thoughtSignature" in part for part in earlier)
    assert ("thoughtSignature" in last) == is_signed
    assert violations(*chat(model(*earlier, last), HI, on=name)) == []


@pytest.mark.parametrize("rule", WARNED)
def test_what_is_not_established_warns(rule):
    reply, found = sent(*WARNED[rule])
    assert (reply.status_code, found) == (200, [f"protocol.{rule}?"])


@pytest.mark.parametrize("case", ACCEPTED)
def test_what_only_looks_wrong_breaks_no_rule(case):
    assert violations(*ACCEPTED[case]) == []


@pytest.mark.parametrize(
    "signature",
    [base64.b64encode(SIGNED.encode()).decode(), SIGNED[:20] + SIGNED[24:], "bWFkZSB1cA=="],
    ids=["encoded twice", "altered", "made up"],
)
def test_our_own_calls_signature_must_be_the_one_that_it_had(signature):
    ours = dialects.DIALECTS["gemini"].forms[0].call_ids.new()
    found = violations(*chat(model(call(signature, id=ours)), user(response())))
    assert [each.rule.name for each in found] == ["corrupted_thought_signature"]


def test_googles_schema_means_what_its_json_schema_would():
    size = {"type": "INTEGER", "format": "enum", "enum": ["1", "2"], "nullable": True}
    name, body = having({"type": "ARRAY", "items": size, "max_items": "2"})
    schema = parsed(incoming(f"/models/{name}:generateContent", body)).tools["f"].parameters
    tried = [[1, None], [], ["1"], [3], [1, 1, 1], None]
    assert [p for p in tried if not validation.problems(schema, {"p": p})] == [[1, None], []]


KEYS = """contents parts role text functionCall functionResponse name id args response tools type
    thoughtSignature functionDeclarations parameters properties items enum required anyOf nullable
    toolConfig functionCallingConfig mode allowedFunctionNames generationConfig systemInstruction"""
JUNK = st.recursive(
    st.sampled_from([None, True, 2, "", "A", "model", "ANY", "OBJECT"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4)
    ),
)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@given(JUNK)
def test_any_value_in_any_place_is_read(junk):
    schema = {"type": "OBJECT", "properties": {"p": {"enum": ["a"]}}, "required": ["p"]}
    config = {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["f"]}}
    _, body = declaring({"parameters": schema}, toolConfig=config, generationConfig={})
    body = json.loads(json.dumps(body | chat(model(call(id="a")), user(response(id="a")))[1]))
    for holder, key in list(places(body)):
        holder[key], kept = junk, holder[key]
        request = parsed(incoming(f"/models/{NEW}:generateContent", body))
        assert all(each.error.message for each in violations(NEW, body))
        dialect = dialects.of(request)
        assert all(
            label for label, _ in [*dialect.particulars(request), *dialect.attachments(request)]
        )
        holder[key] = kept


@needs_traffic
def test_real_traffic_is_accepted_and_its_replies_are_read():
    lines = (TRAFFIC / "providers" / "gemini.jsonl").read_text(encoding="utf-8").splitlines()
    rows = [row for row in map(json.loads, lines) if "enerateContent" in row["path"]]
    assert len(rows) > 200
    for row in rows:
        request, memory = parsed(incoming(row["path"], row["request"])), dialects.Memory()
        body = row["response"] if isinstance(row["response"], str) else json.dumps(row["response"])
        answer = dialects.read(request, row["status"], body.encode(), memory)
        if row["status"] != 200:
            assert answer.message == row["response"]["error"]["message"]
            continue
        found = dialects.check(request, dialects.Context(memory))
        assert [each.error.message for each in found if each.rule.refuses] == [], row["file"]
        assert isinstance(answer, Reply) and answer.complete
        assert len(answer.calls) == body.count('"functionCall"')
