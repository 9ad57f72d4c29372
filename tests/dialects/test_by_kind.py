"""Whole requests against the API's description, and each rule apart from the others."""

import json

import pytest
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

import tooldrill
from support import spelt, tapes, upstream
from support.by_kind import CALL, REFUSED, TEXT, WARNED, chat, having, items, output
from tooldrill.mockserver import dialects
from tooldrill.mockserver.model import Incoming
from tooldrill.mockserver.support import values

ASKS = {
    "role": "assistant",
    "tool_calls": [{"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}}],
}
RESULT = {"role": "tool", "tool_call_id": "a", "content": "ok"}


def broken(request, off=(), memory=None):
    incoming = Incoming("POST", request[0], json.dumps(request[1]).encode())
    memory = memory or dialects.Memory(partial=True)
    parsed = dialects.claiming(incoming).parse(incoming, values.loads(incoming.body), memory)
    found = dialects.check(parsed, dialects.Context(memory, off=off))
    return [(v.rule.name, v.error.param, v.rule.refuses) for v in found]


@pytest.mark.parametrize("case", REFUSED + WARNED, ids=lambda case: case[0])
def test_each_kind_is_caught_by_one_rule(case):
    rule, param, request = case
    assert broken(request) == [(rule, param, case in REFUSED)]
    assert broken(request, off=[rule]) == []


@pytest.mark.parametrize(
    "request_",
    [
        chat(temperature=None, tool_choice=None, user=None, stop=[], max_tokens=5.0),
        chat({**ASKS, "refusal": None, "annotations": [], "parsed": {}}, {**RESULT, "name": "f"}),
        chat({"role": "user", "content": "In Json 🌧"}, response_format={"type": "json_object"}),
        items({"role": "assistant", "content": [{"type": "output_text", "text": "Hi"}]}),
        items({"role": "user", "content": [{"type": "input_image", "image_url": "data:,"}]}),
        items({**CALL, "status": None, "id": None}, output([{"type": "input_text", "text": ""}])),
        items({"type": "web_search_call", "id": "ws_1"}, prompt_cache_options={"ttl": "12h"}),
        items({"type": "reasoning", "summary": []}, {"type": "web_search_call"}),
        items(conversation={"id": "conv_1"}),
        chat({"role": "assistant", "audio": {"id": "audio_1"}}),
        having({"$ref": "#/$defs/a"}, **{"$defs": {"a": TEXT}}),
        having({"type": "array", "items": {}, "uniqueItems": True}, strict=False),
    ],
)
def test_what_clients_really_send_passes(request_):
    assert broken(request_) == []


@pytest.mark.parametrize(
    ("off", "first"),
    [
        ("missing_function_name", {"role": "function", "content": "1"}),
        ("orphan_result", RESULT),
        ("invalid_messages", {"role": "model", "content": "1"}),
        ("content_not_string", {"role": "user", "content": {}}),
    ],
)
def test_one_rule_off_leaves_the_others_on(off, first):
    assert broken(chat(first), off=[off]) == []
    assert broken(chat(first, ASKS), off=[off]) == [("unanswered_call", "messages", True)]


def test_one_rule_off_leaves_the_others_on_in_recording_and_replay(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text('[tool.tooldrill]\nrules_off = ["orphan_result"]')
    monkeypatch.chdir(tmp_path)
    with upstream.canned(lambda handler: handler.reply(upstream.completion("Hi"))) as (url, _):
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        for mode in ("all", None):
            with tooldrill.Drill() as drill:
                drill.cassette("tape.yaml", record=mode)
                tapes.send(chat(RESULT, ASKS, {"role": "user", "content": "And?"})[1])
            found = [check for check in spelt(drill.runs[0].findings) if "protocol" in check]
            assert found == ["protocol.unanswered_call?"]


def test_a_history_that_grows_is_judged_like_a_new_one():
    good, bad = {"role": "user", "content": "Go"}, {"role": "user", "content": "Go", "name": 7}
    odd, memory = {**good, "mood": "ok"}, dialects.Memory(partial=True)
    empty = {"role": "assistant", "content": None, "tool_calls": []}
    grown = [good, bad, odd, ASKS, RESULT, empty, {"role": "model"}, good]
    starts = [grown[:end] for end in range(1, len(grown) + 1)]
    for history in (*starts, grown, [good, odd], [good], [bad], [odd, good], *starts[::-1]):
        for request in (chat(*history), items(*history)):
            assert broken(request, memory=memory) == broken(request)


@pytest.mark.parametrize(
    ("make", "parameters"),
    [(chat, CompletionCreateParamsStreaming), (items, ResponseCreateParamsStreaming)],
)
def test_no_parameter_of_the_sdk_is_unknown(make, parameters):
    path, body = make()
    assert broken((path, {**dict.fromkeys(parameters.__annotations__), **body})) == []
    assert broken(make(temprature=1)) == [("unknown_parameter", "temprature", False)]
