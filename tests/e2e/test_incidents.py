"""`convert` and `lint` open what production leaves behind: logs and traces."""

import gzip
import json

import pytest
import yaml

from support import TRAFFIC, needs_traffic, tiny_app
from support.inprocess import cli
from tooldrill.harness.files import convert, incidents
from tooldrill.mockserver.support import limits

ASKED, ARGUMENTS, RESULT = "Is it warm in Oslo?", {"city": "Oslo"}, {"degrees": 4}
EXPECTED = {
    "prompt": ASKED,
    "steps": [{"call": "lookup", "args": ARGUMENTS, "returns": RESULT}, {"say": "No."}],
}
USER, ANSWER = {"role": "user", "content": ASKED}, {"role": "assistant", "content": "No."}


def chat(arguments=None, result=None):
    function = {"name": "lookup", "arguments": arguments or json.dumps(ARGUMENTS)}
    call = {
        "role": "assistant",
        "tool_calls": [{"id": "c1", "type": "function", "function": function}],
    }
    return [
        USER,
        call,
        {"role": "tool", "tool_call_id": "c1", "content": json.dumps(result or RESULT)},
        ANSWER,
    ]


USE = {"type": "tool_use", "id": "t1", "name": "lookup", "input": ARGUMENTS}
BACK = {"type": "tool_result", "tool_use_id": "t1", "content": json.dumps(RESULT)}
LOGS = {
    "chat": chat(),
    "responses": [
        USER,
        {"type": "reasoning", "id": "rs_1", "summary": []},
        {
            "type": "function_call",
            "call_id": "c1",
            "name": "lookup",
            "arguments": json.dumps(ARGUMENTS),
        },
        {"type": "function_call_output", "call_id": "c1", "output": json.dumps(RESULT)},
        ANSWER,
    ],
    "anthropic": [
        USER,
        {"role": "assistant", "content": [USE]},
        {"role": "user", "content": [BACK]},
        ANSWER,
    ],
    "gemini": [
        {"role": "user", "parts": [{"text": ASKED}]},
        {"role": "model", "parts": [{"functionCall": {"name": "lookup", "args": ARGUMENTS}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "lookup", "response": RESULT}}]},
        {"role": "model", "parts": [{"text": "No."}]},
    ],
}
KEYS = {"chat": "messages", "responses": "input", "anthropic": "messages", "gemini": "contents"}


@pytest.fixture
def opened(tmp_path):
    def run(command, content, name="incident.json"):
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        done = cli(command, name, cwd=tmp_path)
        done.scenario = yaml.safe_load(done.stdout) if command == "convert" else None
        return done

    return run


@pytest.mark.parametrize("api", LOGS)
def test_a_log_of_any_api_gives_the_same_scenario(opened, api):
    for logged in (LOGS[api], {"model": "m", KEYS[api]: LOGS[api]}):
        assert opened("convert", logged).scenario == EXPECTED
        assert opened("lint", logged).stdout == "1 passed\n"


@pytest.mark.parametrize(
    "written",
    [
        lambda log: json.dumps(log, indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda log: json.dumps(log).encode("utf-16"),
        lambda log: "\n".join(map(json.dumps, log)),
        lambda log: "\n".join(json.dumps({"messages": log[:end]}) for end in (1, 3, 4)),
        lambda log: repr([{"refusal": None, **message} for message in log]),
        yaml.safe_dump,
        lambda log: json.dumps(json.dumps(log)),
        lambda log: b"".join(json.dumps(message).encode("utf-8-sig") for message in log),
        lambda log: "\n".join(json.dumps({"request": json.dumps(log[:end])}) for end in (1, 4)),
    ],
    ids="windows utf-16 json_lines each_request printed yaml encoded_twice joined as_text".split(),
)
def test_a_log_opens_however_it_was_saved(opened, written):
    assert opened("convert", written(chat()), "app.log").scenario == EXPECTED


RESPONSES = {
    "chat": {"choices": [{"message": ANSWER}]},
    "responses": {"error": None, "output": [{"type": "message", **ANSWER}]},
    "anthropic": {"role": "assistant", "content": [{"type": "text", "text": "No."}]},
    "gemini": {"candidates": [{"content": LOGS["gemini"][-1]}]},
}


@pytest.mark.parametrize("api", LOGS)
def test_a_loggers_record_of_a_request_and_its_response(opened, api):
    body, response = {"model": "m", KEYS[api]: LOGS[api][:-1]}, RESPONSES[api]
    for record in (
        {"time": 1, "request": body, "response": response},
        {"request": {"url": "/v1", "body": json.dumps(body)}, "response": {"body": response}},
        {"request_body": json.dumps(body), "response_body": json.dumps(response)},
        {**body, "response": response},
    ):
        assert opened("convert", record, "app.jsonl").scenario == EXPECTED


@pytest.mark.parametrize("response", [{"error": {"message": "No"}}, {"status": 500}, "Bad gateway"])
def test_a_logged_error_is_not_taken_for_the_models_answer(opened, response):
    record = {"request": chat()[:3], "response": response}
    assert opened("convert", record).scenario["steps"][1:] == [{"say": "Done."}]


@pytest.mark.parametrize("api", LOGS)
def test_lint_finds_a_call_with_no_result(opened, api):
    log = LOGS[api]
    done = opened("lint", [*log[:-2], log[0]])
    severity = "warning" if api == "gemini" else "error"  # only Vertex AI is known to refuse it
    assert f"{severity} protocol." in done.stdout and done.returncode == (severity == "error")


def test_lint_applies_all_rules_to_a_body_and_not_to_a_list(opened):
    for model, status in (("claude-sonnet-4-6", 1), ("a-gateways-name", 0)):
        done = opened("lint", {"model": model, "messages": LOGS["anthropic"][:3]})
        assert "max_tokens" in done.stdout and done.returncode == status
    stamped = [message | {"at": "10:00"} for message in LOGS["anthropic"][:3]]
    assert opened("lint", stamped).stdout == "1 passed\n"


@pytest.mark.parametrize("arguments", ['{"city": "Os', '{"town": "Oslo"}'])
@pytest.mark.slow
def test_the_scenario_repeats_the_crash(opened, tmp_path, arguments):
    (tmp_path / "s.yaml").write_text(opened("convert", chat(arguments)[:2]).stdout)
    careless = "Tiny.run = lambda _, call: json.loads(call['function']['arguments'])['city']"
    assert "crash" in cli("run", tmp_path / "s.yaml", "--", *tiny_app(careless)).stdout
    assert cli("run", tmp_path / "s.yaml", "--", *tiny_app()).returncode == 0


def test_secrets_are_removed_and_not_expected_back(opened):
    secret = "7c1e9b40d2a85f63e0b7c4a19d3f5e28"
    log = chat(json.dumps({"api_key": secret}), {"degrees": 4, "access_token": secret[::-1]})
    step = opened("convert", log).scenario["steps"][0]
    assert (step["args"], step["returns"]) == ({"api_key": "[REDACTED]"}, RESULT)


@pytest.mark.parametrize("end", ['"}', '", "city": "Os', ""], ids=["whole", "cut", "cut in it"])
def test_a_password_is_removed_although_it_is_not_random(opened, end):
    log = chat('{"password": "tr0ub4dor&3xx' + end)
    assert "[REDACTED]" in (said := opened("convert", log).stdout) and "tr0ub" not in said
    assert "[REDACTED]" in (said := opened("lint", [*log[:2], USER]).stdout) and "3xx" not in said


def test_a_call_with_no_name_is_pointed_out(opened):
    log = chat()
    log[1]["tool_calls"][0]["function"]["name"] = ""
    done = opened("convert", log)
    assert done.scenario["steps"][0]["call"] == "unnamed" and "a call has no name" in done.stderr


def otlp(*spans):
    listed = [
        {
            "spanId": str(n),
            "name": "chat",
            "startTimeUnixNano": str(n * 10),
            "endTimeUnixNano": str(n * 10 + 5),
        }
        | {"attributes": [{"key": k, "value": {"stringValue": v}} for k, v in span.items()]}
        for n, span in enumerate(spans, 1)
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": listed[::-1]}]}]}


PARTS = [
    {"role": "user", "parts": [{"type": "text", "content": ASKED}]},
    {
        "role": "assistant",
        "parts": [{"type": "tool_call", "name": "lookup", "arguments": ARGUMENTS}],
    },
    {"role": "tool", "parts": [{"type": "tool_call_response", "response": RESULT}]},
    {"role": "assistant", "parts": [{"type": "text", "content": "No."}]},
]


def genai(end):
    sides = {"input": PARTS[:end], "output": [PARTS[end]]}
    messages = {f"gen_ai.{side}.messages": json.dumps(listed) for side, listed in sides.items()}
    return {"gen_ai.operation.name": "chat", **messages}


def flat(value, key):
    if isinstance(value, str):
        return {key: value}
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for name, item in pairs for k, v in flat(item, f"{key}.{name}").items()}


def openinference(end, start=0):
    messages = [{"message": dict(message)} for message in chat()]
    messages[1]["message"]["tool_calls"] = [{"tool_call": chat()[1]["tool_calls"][0]}]
    sides = {
        "input_messages": dict(list(enumerate(messages))[start:end]),
        "output_messages": [messages[end]],
    }
    return {"openinference.span.kind": "LLM", **flat(sides, "llm")}


def langfuse(end):
    definition = {"role": "tool", "content": {"type": "function", "function": {"name": "lookup"}}}
    messages = chat()
    messages[1]["tool_calls"] = [{"name": "lookup", "args": ARGUMENTS, "id": "c1"}]  # LangChain's
    sides = {"input": [*messages[:end], definition], "output": messages[end]}
    return {"type": "GENERATION", "startTime": f"2030-01-01T10:00:0{end}Z", **sides}


TRACES = {
    "genai, with no ids": otlp(genai(1), {"http.method": "POST"}, genai(3)),
    "only the last span": otlp(genai(3)),
    "openinference": otlp(openinference(1), openinference(3)),
    "the first attributes were dropped": otlp(openinference(1), openinference(3, start=1)),
    "a collector's file": "\n".join(json.dumps(otlp(genai(end))) for end in (1, 3)),
    "langfuse's trace": {"id": "t", "observations": [langfuse(3), langfuse(1)]},
    "langfuse's page": {"data": [langfuse(3), {"type": "SPAN", "input": "x"}, langfuse(1)]},
}


@pytest.mark.parametrize("form", TRACES)
def test_a_trace_gives_the_same_scenario(opened, form):
    assert opened("convert", TRACES[form]).scenario == EXPECTED
    assert opened("lint", TRACES[form]).stdout == "1 passed\n"


def spans_of(trace):
    return trace["resourceSpans"][0]["scopeSpans"][0]["spans"]


def test_a_request_that_two_instrumentations_saw_counts_once(opened):
    trace = otlp(openinference(1), openinference(3))
    spans_of(trace).extend([span | {"name": "inner"} for span in spans_of(trace)])
    assert opened("convert", trace).scenario == EXPECTED
    assert opened("lint", trace).stdout == "1 passed\n"


def test_a_refusal_in_a_trace_is_an_error(opened):
    refused = {"gen_ai.operation.name": "chat"}
    refused["gen_ai.input.messages"] = json.dumps([*PARTS[:2], PARTS[0]])
    trace = otlp(genai(1), refused)
    spans_of(trace)[0]["status"] = {"code": 2, "message": "Error code: 400 - no tool message"}
    assert "error protocol.unanswered_call" in opened("lint", trace).stdout
    assert "request 2 got a 400" in opened("convert", trace).stderr


HIDDEN = {"openinference.span.kind": "LLM", "input.value": "__REDACTED__"}
CUT = genai(1) | {"gen_ai.input.messages": json.dumps(PARTS)[:70]}
UNUSABLE = {
    "CAPTURE_MESSAGE_CONTENT=span_only": otlp({"gen_ai.operation.name": "chat"}),
    "unset OPENINFERENCE_HIDE_INPUTS": otlp(HIDDEN),
    "add `io` to `fields`": {"data": [{"type": "GENERATION", "startTime": "2030-01-01"}]},
    "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": otlp(CUT),
    "no span in it is a call to a model": otlp({"db.system": "sqlite"}),
    "retired attributes": otlp({"gen_ai.operation.name": "chat", "gen_ai.prompt.0.role": "user"}),
    "is compressed": gzip.compress(json.dumps(chat()).encode()),
    "a cassette, a list of messages": {"tooldrill_baseline": 1, "causes": [], "passed": {}},
    "may be cut short": json.dumps(otlp(genai(1)))[:-30],
    "looks like printed Python": f"[{USER}, ChatCompletionMessage(content=None)]",
    "message 2 is not an object": [USER, "ChatCompletionMessage(content=None)"],
    "the role 'admin'": [{"name": "Ann", "role": "admin"}],
    "not in the form of": [USER, {"role": "assistant", "content": [{"type": "tool-call"}]}],
    "nests": '[{"role": "user", "content": ' + "[" * 5000 + "]" * 5000 + "}]",
    "too long to rebuild": [USER, ANSWER] * 1000,
}


@pytest.mark.parametrize("message", UNUSABLE)
def test_a_file_that_cannot_be_used_says_why(opened, message):
    for command in ("convert", "lint"):
        done = opened(command, UNUSABLE[message])
        assert done.returncode == 2 and message in done.stderr and "incident.json" in done.stderr


def test_convert_says_what_it_opens(opened):
    assert "is not a cassette, a list of messages" in opened("convert", {"name": "shop"}).stderr


@pytest.mark.parametrize("before", ["10:00 INFO request", "INFO app:"])
def test_a_log_with_text_around_its_json_says_so(opened, before):
    done = opened("convert", f"{before} {json.dumps(chat())}", "app.log")
    assert done.returncode == 2 and "Keep only the JSON" in done.stderr


def test_a_logs_other_records_are_left_out_and_pointed_out(opened):
    records = [{"msg": "start"}, {"request": chat()}, {"request": json.dumps(chat())[:50]}]
    done = opened("convert", "\n".join(map(json.dumps, records)), "app.jsonl")
    assert done.scenario == EXPECTED and "2 of its 3 records were left out" in done.stderr


def test_spans_without_messages_beside_others_are_pointed_out(opened):
    trace = otlp(genai(1), genai(3), {"gen_ai.operation.name": "chat"})
    for command in ("convert", "lint"):
        assert "1 of its 3 model calls have no messages" in opened(command, trace).stderr


def test_a_malformed_call_to_an_unknown_tool_stays_both(opened):
    body = {"messages": chat('{"city": "Os')[:2], "tools": [{"function": {"name": "other"}}]}
    step = opened("convert", body).scenario["steps"][0]
    assert step == {"call": "lookup", "raw_args": '{"city": "Os', "fault": "unknown_tool"}


def test_a_huge_trace_is_refused_before_it_is_parsed(opened, monkeypatch):
    monkeypatch.setattr(limits, "TRACE_BYTES", 100)
    assert "is over the limit" in opened("convert", otlp(genai(1))).stderr


def test_an_incident_is_not_played_as_it_is(opened, tmp_path):
    opened("lint", chat())
    assert "tooldrill convert" in cli("run", "incident.json", "--", "true", cwd=tmp_path).stderr


@needs_traffic
@pytest.mark.slow
def test_each_real_request_opens_as_a_log_and_only_a_refused_one_is_blamed():
    paths = [TRAFFIC / "exchanges.jsonl", *(TRAFFIC / "providers").glob("*.jsonl")]
    rows = [json.loads(line) for path in paths for line in path.read_bytes().splitlines()]
    for row in (row for row in rows if "count_tokens" not in row["path"]):
        if log := incidents.of_data(row["file"], row["request"]):
            convert.scenarios(log)
            refused = any(each.refused for each in convert.transcript(log).exchanges)
            assert not (refused and row["status"] == 200), (row["file"], row["n"])
