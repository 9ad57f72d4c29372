"""Whole requests against the API's description, and each rule apart from the others."""

import json

import pytest

from support.by_kind import CALL, REFUSED, TEXT, WARNED, chat, having, items, output
from tooldrill.mockserver import dialects
from tooldrill.mockserver.model import Incoming
from tooldrill.mockserver.support import values

ASKS = {
    "role": "assistant",
    "tool_calls": [{"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}}],
}
RESULT = {"role": "tool", "tool_call_id": "a", "content": "ok"}


def broken(request, off=()):
    incoming = Incoming("POST", request[0], json.dumps(request[1]).encode())
    memory = dialects.Memory(partial=True)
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
