"""Gemini's replies, faults and other endpoints, as Google's own SDK sees them."""

import json
import os
import subprocess
import sys
import warnings

import httpx2
import pytest

from support import findings_of, spelt
from tooldrill import Drill
from tooldrill.mockserver.dialects import known

genai = pytest.importorskip("google.genai")

from google.genai import errors, types  # noqa: E402

from support.gemini_loops import MODEL, OLDER_MODEL, ByHand, client  # noqa: E402
from support.tiny import CITY, GaveUp  # noqa: E402

STREAMED = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
MODELS = pytest.mark.parametrize("model", [MODEL, OLDER_MODEL])
TOOLS = [{"functionDeclarations": [{"name": "lookup", "parameters": CITY}]}]
HI = {"role": "user", "parts": [{"text": "Hi"}]}
OSLO = {"call": "lookup", "args": {"city": "Oslo"}}
TWO = {"calls": [OSLO, {"call": "lookup", "args": {"city": "東京"}}]}


def post(method="generateContent", model=MODEL, **body):
    url = f"{os.environ['GEMINI_API_BASE']}/models/{model}:{method}"
    body = {"contents": [HI], "tools": TOOLS, **body}
    return httpx2.post(url, json=body, trust_env=False, verify=False)


def chunks(stream, **more):
    """In the SDK's types, which forbid unknown keys and warn of unknown enum values."""
    text = post("streamGenerateContent?alt=sse" if stream else "generateContent", **more).text
    frames = text.removesuffix("\r\n\r\n").split("\r\n\r\n")
    assert all(frame.startswith("data: ") == stream for frame in frames)
    documents = [json.loads(frame.removeprefix("data: ")) for frame in frames]
    for document in documents:  # the real API sends it, and the SDK drops it
        assert document["usageMetadata"].pop("serviceTier") == "standard"
    with warnings.catch_warnings(action="error"):
        return [types.GenerateContentResponse.model_validate_json(json.dumps(d)) for d in documents]


def played(step, ask):
    """What the app got for one step, whatever the verdict on it."""
    got = []
    findings_of(lambda: got.append(ask()), step)
    return got[0]


@STREAMED
@MODELS
def test_calls_come_whole_and_only_the_first_is_signed(model, stream):
    step = {"say": "Let me look.", **TWO, "usage": {"input": 90, "output": 30, "reasoning": 20}}
    thinking = {"thinkingConfig": {"include_thoughts": True}}
    got = played(step, lambda: chunks(stream, model=model, generationConfig=thinking))
    parts = [part for chunk in got for part in chunk.parts]
    calls = [part for part in parts if part.function_call]
    assert parts[0].thought
    assert "".join(part.text or "" for part in parts[1:]) == "Let me look."
    assert [part.function_call.args["city"] for part in calls] == ["Oslo", "東京"]
    assert [bool(part.thought_signature) for part in calls] == [True, False]
    assert [bool(part.function_call.id) for part in calls] == [model == MODEL] * 2
    assert [c.candidates[0].finish_reason for c in got] == [*[None] * (len(got) - 1), "STOP"]
    assert (parts[-1].text == "") == (stream and model == MODEL)
    usage = got[-1].usage_metadata
    counts = usage.candidates_token_count, usage.thoughts_token_count, usage.total_token_count
    assert counts == (10, 20, 120)


@STREAMED
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("empty_answer", "STOP"),
        ("reasoning_only", "MAX_TOKENS"),
        ("content_filter", "SAFETY"),
        ("refusal", "PROHIBITED_CONTENT"),
        ("malformed_function_call", "MALFORMED_FUNCTION_CALL"),
        ("unexpected_tool_call", "UNEXPECTED_TOOL_CALL"),
        ("prompt_blocked", None),
    ],
)
def test_a_reply_with_no_parts(fault, reason, stream):
    (got,) = played({**OSLO, "fault": fault}, lambda: chunks(stream))
    assert not got.parts
    assert got.candidates[0].finish_reason == reason if reason else got.prompt_feedback.block_reason


@MODELS
@pytest.mark.parametrize("fault", ["calls_in_one_chunk", "finish_without_content", "tiny_chunks"])
def test_an_odd_stream_says_the_same(fault, model, drill):
    drill.play({**TWO, "say": "Looking.", "fault": fault}, {"say": "Cold.", "fault": "split_utf8"})
    drill.allow("arguments.fault_skipped")
    assert ByHand(model, stream=True).ask() == "Cold."
    assert [call.result for call in drill.calls] == [{"city": "Oslo"}, {"city": "東京"}]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("bad_key", "400 INVALID_ARGUMENT.*API_KEY_INVALID"),
        ("rate_limit", "429 RESOURCE_EXHAUSTED.*retryDelay"),
        ("server_error", "500 INTERNAL"),
        ("overloaded", "503 UNAVAILABLE"),
        ("context_overflow", "exceeds the maximum number of tokens"),
        ("stream_error", "503 UNAVAILABLE"),
        ("stream_cut", "broke off"),
        ("stream_abort", "peer closed"),
        ("torn_chunk", "Failed to parse"),
    ],
)
def test_the_sdk_sees_each_failure(fault, words, drill):
    drill.play({**OSLO, "fault": {"name": fault, "times": "forever"}})
    with pytest.raises(GaveUp, match=words):
        ByHand(stream=True).ask()
    drill.gave_up()


def test_a_refused_stream_is_plain_json_under_the_streams_type():
    reply = played(OSLO, lambda: post("streamGenerateContent?alt=sse", contents=[]))
    assert reply.headers["content-type"] == "text/event-stream"
    assert reply.json()["error"]["code"] == reply.status_code == 400


def test_a_stream_without_alt_sse_is_an_array():
    got = played({"say": "It is cold in Oslo."}, lambda: post("streamGenerateContent").json())
    texts = [chunk["candidates"][0]["content"]["parts"][0]["text"] for chunk in got]
    assert len(texts) > 2 and "".join(texts) == "It is cold in Oslo."


@pytest.mark.parametrize(
    "step", [{**OSLO, "fault": f} for f in ("cut_off", "truncated_json", "python_tool", "no_index")]
)
def test_a_fault_that_cannot_happen_is_skipped(step):
    found = findings_of(lambda: ByHand().ask(), step, {"say": "Cold."})
    assert found == ["arguments.fault_skipped?"]


def answering(response, call_id=None, response_id=None):
    """An app that answers its one call so, and gives the final text. An id of "" is left out."""

    def app():
        said = post().json()["candidates"][0]["content"]
        call = said["parts"][0]["functionCall"]
        answer = {"name": "lookup", "response": response, "id": call["id"]}
        for holder, given in ((call, call_id), (answer, response_id)):
            holder["id"] = holder["id"] if given is None else given or None
        contents = [HI, said, {"role": "user", "parts": [{"functionResponse": answer}]}]
        app.text = post(contents=contents).json()["candidates"][0]["content"]["parts"][0]["text"]

    return app


@pytest.mark.parametrize(
    ("response", "returns", "reference"),
    [
        ({"result": {"t": 7}}, {"t": 7}, "${lookup.t}"),
        ({"output": '{"t": 7}'}, {"t": 7}, "${lookup.t}"),
        ({"name": "lookup", "content": 7}, 7, "${lookup}"),
        ({"t": 7, "sky": "clear"}, {"t": 7}, "${lookup.t}"),
        ({"result": 7}, {"result": 7}, "${lookup.result}"),
        ({"weather": {"t": 7}}, {"t": 7}, "${lookup.t}"),
    ],
)
def test_a_result_is_read_with_its_wrapping_or_without(response, returns, reference):
    app = answering(response)
    assert findings_of(app, {**OSLO, "returns": returns}, {"say": f"It is {reference}."}) == []
    assert app.text == "It is 7."
    assert findings_of(app, {**OSLO, "returns": 8}, {"say": "."}) == ["dispatch.wrong_result"]


@pytest.mark.parametrize("ids", [("", None), (None, ""), ("", ""), ("own", "own"), ("", "own")])
def test_an_app_may_drop_ids_or_invent_them(ids):
    assert findings_of(answering({"output": 7}, *ids), {**OSLO, "returns": 7}, {"say": "."}) == []


def test_without_ids_the_order_tells_whose_result_it_is():
    class Reverses(ByHand):
        def responses(self, calls):
            return super().responses(calls)[::-1]

    step = {"calls": [{**call, "returns": call["args"]} for call in TWO["calls"]]}
    found = findings_of(lambda: Reverses(OLDER_MODEL).ask(), step, {"say": "."})
    assert set(found) == {"dispatch.swapped_result"}
    assert findings_of(lambda: Reverses().ask(), step, {"say": "."}) == ["dispatch.result_order?"]


def test_a_forced_call_is_explained_in_geminis_terms():
    forced = {"functionCallingConfig": {"mode": "any", "allowed_function_names": ["lookup"]}}
    with pytest.raises(AssertionError, match="functionCallingConfig"), Drill() as drill:
        drill.play({"say": "Cold."})
        post(toolConfig=forced)
    assert spelt(drill.runs[0].findings) == ["terminate.forced_choice"]


def test_structured_output_fits_googles_schema(drill):
    drill.play({"say": "Oslo"})
    config = {"response_mime_type": "application/json", "response_schema": CITY}
    with client() as google:
        reply = google.models.generate_content(model=MODEL, contents="Hi", config=config)
    assert reply.parsed == {"city": "Oslo"}


def test_the_endpoints_that_need_no_script(drill):
    drill.play({"say": "Cold."})
    with client() as google:
        models, texts = google.models, ["rain in Oslo", "Oslo rain today", "a red bicycle"]
        assert models.count_tokens(model=MODEL, contents="word " * 80).total_tokens == 104
        assert f"models/{MODEL}" in [each.name for each in models.list()]
        assert models.get(model="mine").name == "models/mine"
        config = {"output_dimensionality": 256}
        reply = models.embed_content(model="gemini-embedding-001", contents=texts, config=config)
        first, *others = [each.values for each in reply.embeddings]
        near, far = [sum(a * b for a, b in zip(first, each, strict=True)) for each in others]
        assert len(first) == 256 and near > far
        with pytest.raises(errors.ClientError, match="dimensions"):
            models.embed_content(model="m", contents="a", config={"output_dimensionality": 9999})
        assert models.generate_content(model=MODEL, contents="Hi").text == "Cold."


def test_a_drill_points_the_clients_at_us_and_away_from_vertex(monkeypatch):
    switches = "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE"
    keys = "GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"
    for name in (*switches, *keys):
        monkeypatch.setenv(name, "true")
    with Drill() as drill:  # no client is built here
        drill.expect_no_requests()
        assert not os.environ.keys() & switches
        assert {os.environ[name] for name in keys} == {os.environ["OPENAI_API_KEY"]}
        assert os.environ["GOOGLE_GEMINI_BASE_URL"] + "/v1" == os.environ["OPENAI_BASE_URL"]
    assert {os.environ[name] for name in (*switches, *keys)} == {"true"}


def test_an_env_file_cannot_switch_vertex_on_again(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("GOOGLE_GENAI_USE_VERTEXAI=true\n")
    monkeypatch.chdir(tmp_path)
    with Drill() as drill:
        drill.expect_no_requests()
        assert os.environ["GOOGLE_GENAI_USE_VERTEXAI"] == ""  # a loader keeps what is set


def test_the_guard_knows_googles_model_hosts_and_no_others():
    hosts = ["generativelanguage", "aiplatform", "us-central1-aiplatform", "maps", "storage"]
    owners = [known.owning(f"{host}.googleapis.com") for host in hosts]
    assert [owner and owner.name for owner in owners] == ["gemini"] * 3 + [None] * 2


@pytest.mark.slow
def test_an_app_on_openai_loads_only_the_declaration():
    code = """
import sys, tooldrill
from support.tiny import Tiny
with tooldrill.Drill() as drill:
    drill.play({"call": "lookup", "args": {"city": "Oslo"}, "fault": "rate_limit"}, {"say": "."})
    Tiny().ask()
print(*[name.rpartition(".")[2] for name in sys.modules if ".gemini." in name])
"""
    tests = os.path.dirname(os.path.dirname(__file__))
    done = subprocess.run([sys.executable, "-c", code], cwd=tests, capture_output=True, text=True)
    assert done.stdout.split() == ["declared"], done.stderr
