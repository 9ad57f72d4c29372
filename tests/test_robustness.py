"""Bad input gets a clear refusal, quickly, and hurts nothing."""

import asyncio
import copy
import gzip
import json
import socket
import ssl
import subprocess
import sys

import httpx2
import openai
import pytest
import trustme
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import tooldrill
from support import findings_of, serving, tools, upstream
from support.loops import Loop
from tooldrill.harness import checks, environment, reports
from tooldrill.harness.evidence import Evidence, Outcome
from tooldrill.harness.findings import Run
from tooldrill.mockserver import cassette, samples, scenario, schemas
from tooldrill.mockserver.model import Incoming
from tooldrill.mockserver.player import Player
from tooldrill.mockserver.session import Session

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
    findings = checks.judge(evidence)
    json.dumps(reports.to_data(Run("run", findings, session.exchanges)))
    return [finding.message for finding in findings if finding.blame == "tooldrill"]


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
    session = Session(cassette.Replayer([tape]))
    for each in tape.interactions:
        asyncio.run(session.respond(each.incoming))
    assert judged(session, "replay") == judged(cassette.transcript(tape), "lint") == []
    assert all(map(scenario.dump, cassette.scenarios(tape)))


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
        assert schemas.problems(schema, samples.sample(schema, 1)) == []
    except samples.CannotSample as error:
        assert "schema" in str(error)


def test_the_server_outlives_bad_requests(tmp_path):
    (tmp_path / "s.yaml").write_text("[{say: Hello}]")
    good = b'{"model":"m","stream":true,"messages":[{"role":"user","content":"Hi"}]'
    deep = b"[" * 10_000 + b"]" * 10_000
    with serving(tmp_path / "s.yaml") as url, httpx2.Client(base_url=url, timeout=60) as http:
        for body in (
            b"",
            b"{",
            b"\xff\xfe\xfa",
            b"[]",
            good + b',"x":' + deep + b"}",
            b" " * 2**26 + b"{}",
        ):
            assert http.post("/chat/completions", content=body).status_code == 400
        for sent in (
            b"nonsense\r\n\r\n",
            b"POST /v1/responses HTTP/1.1\r\ncontent-length: 9\r\n\r\n{",
        ):
            with socket.create_connection(("127.0.0.1", httpx2.URL(url).port)) as connection:
                connection.sendall(sent)
        with http.stream("POST", "/chat/completions", content=good + b"}"):
            pass
        assert "Hello" in http.post("/chat/completions", content=good + b"}").text
        assert http.get("/tooldrill/verdict").json()["ok"] is False


def test_a_client_that_offers_http2_is_answered_in_http1(drill):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMA"}
    loop = Loop()
    loop.client = openai.OpenAI(default_headers=offer)
    drill.play(CALL, {"say": "Hello"})
    assert loop.ask() == "Hello"


def test_a_number_past_the_limit_is_named_as_such():
    def ask():
        body = b'{"model":"m","seed":' + b"9" * 4301 + b"}"
        reply = httpx2.post(f"{openai.OpenAI().base_url}chat/completions", content=body)
        assert "over 4,300 digits" in reply.text

    assert "protocol.too_large" in findings_of(ask, {"say": "Hello"})


def test_a_failure_in_a_check_fails_the_run_and_blames_us(monkeypatch):
    monkeypatch.setattr(checks.dispatch, "_form", None)
    assert findings_of(lambda: Loop().ask(), CALL, {"say": "Hi"}) == ["protocol.internal_error"]


def test_lone_surrogates_and_huge_integers_pass_through(drill):
    class Odd(Loop):
        def write(self, result):
            return json.dumps({"text": "\ud83c", "number": 10**40 + 1})

    drill.play(CALL, {"say": "${lookup.text} ${lookup.number}"})
    assert Odd().ask() == f"\ud83c {10**40 + 1}"


def bomb():
    lines = ["a0: &a0 [x, x, x, x, x, x, x, x, x]"]
    return "\n".join(lines + [f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}]" for i in range(1, 12)])


def packed():
    response = {"status": {"code": 200}, "body": {"string": gzip.compress(bytes(2**27), 1)}}
    return yaml.dump(
        {"interactions": [{"request": {"uri": "/"}, "response": response}]}, Dumper=yaml.CDumper
    )


@pytest.mark.skipif(sys.platform != "linux", reason="limits memory and time with setrlimit")
@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("aliases.yaml", bomb, "aliases expand to over 100,000 values"),
        ("cycle.yaml", lambda: "steps: &a [*a]", "nests deeper than 200 levels"),
        ("deep.yaml", lambda: "[" * 100_000, "nest"),  # libyaml may be the first to say so
        ("indented.yaml", lambda: "- " * 100_000, "nests deeper than 200 levels"),
        ("deep.json", lambda: "[" * 100_000, "nests deeper than 200 levels"),
        ("large.yaml", lambda: "- say: x\n" * 10**6, "over the limit of 8 MiB"),
        ("packed.yaml", packed, "unpacks to over the limit of 64 MiB"),
        ("repeat.yaml", lambda: "[{say: x, repeat: 99999999999}]", "from 1 to 10,000"),
    ],
)
def test_a_file_past_a_limit_is_refused_within_a_gigabyte_and_ten_seconds(
    tmp_path, name, content, said
):
    (tmp_path / name).write_text(content())
    script = 'ulimit -v 1000000 -t 10; exec "$0" -m tooldrill lint "$1"'
    done = subprocess.run(
        ["bash", "-c", script, sys.executable, tmp_path / name], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert said in done.stderr


def test_a_schemas_ref_reaches_neither_the_network_nor_the_disk(tmp_path):
    (tmp_path / "s.json").write_text('{"type": "integer"}')
    with upstream.canned(lambda handler: handler.reply({"type": "integer"})) as (url, seen):
        for target in (url, (tmp_path / "s.json").as_uri()):
            schema = {"type": "object", "properties": {"city": {"$ref": target}}}

            def app(schema=schema):
                offered = [
                    {"type": "function", "function": {"name": "lookup", "parameters": schema}}
                ]
                openai.OpenAI().chat.completions.create(model="m", messages=[USER], tools=offered)

            assert findings_of(app, CALL) == []  # with the target's type, the call would not fit
    assert seen == []


def test_certificates_are_still_verified_and_the_users_own_roots_kept(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with upstream.canned(lambda handler: handler.reply({}), context) as (url, _):
        refused = pytest.raises(httpx2.ConnectError, match="CERTIFICATE_VERIFY_FAILED")
        with environment.applied(environment.variables("http://127.0.0.1:1/v1", "key")), refused:
            httpx2.get(url)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        with environment.applied(changes := environment.variables("http://127.0.0.1:1/v1", "key")):
            assert "SSL_CERT_DIR" not in changes
            assert httpx2.get(url).status_code == 200


def test_loopback_is_kept_out_of_a_proxy(monkeypatch):
    with upstream.canned(lambda handler: handler.reply({}, 502)) as (url, seen):
        monkeypatch.setenv("HTTP_PROXY", url.removesuffix("/v1"))
        assert findings_of(lambda: Loop().ask(), {"say": "Hello"}) == []
    assert seen == []


@pytest.mark.parametrize("depth", [150, 900, 3000])
@pytest.mark.parametrize("script", [CALL, {**CALL, "fault": "wrong_type"}])
def test_a_deep_schema_is_served_or_refused_but_is_no_failure_of_ours(depth, script):
    schema = '{"type":"object","properties":{"a":' * (depth // 2) + "{}" + "}}" * (depth // 2)
    tool = '{"type":"function","name":"lookup","parameters":' + schema + "}"
    body = '{"model":"m","input":"Hi","tools":[' + tool + "]}"
    url = f"{tooldrill.Drill().base_url}/responses"
    found = findings_of(lambda: httpx2.post(url, content=body), script)
    assert set(found) <= {"arguments.fault_skipped?", *(["protocol.too_large"] * (depth > 200))}


TRACED = """
from pathlib import Path
from opentelemetry import trace

class Provider(trace.TracerProvider):
    def get_tracer(self, *args, **kwargs):
        Path("traced").touch()
        return trace.NoOpTracer()

trace.set_tracer_provider(Provider())
Path("instrumented").touch()
"""


def test_serve_adds_nothing_to_the_traces_of_an_instrumented_environment(tmp_path, monkeypatch):
    pytest.importorskip("opentelemetry.trace")
    (tmp_path / "sitecustomize.py").write_text(TRACED)
    (tmp_path / "say.yaml").write_text("- say: Hello.\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with serving("say.yaml", cwd=tmp_path) as url:
        client = openai.OpenAI(base_url=url, api_key="k")
        client.chat.completions.create(model="m", messages=[{"role": "user", "content": "Hi"}])
    assert (tmp_path / "instrumented").exists()
    assert not (tmp_path / "traced").exists()
