"""What the official SDK gets from us, and that the dialect is loaded only when it is used."""

import json
import os
import subprocess
import sys

import pydantic
import pytest

import tooldrill
from support import claude, findings_of, spelt
from support.claude import TOOL
from support.wire import incoming, parsed
from tooldrill.mockserver import dialects
from tooldrill.mockserver.faults import CannotApply, apply_fault
from tooldrill.mockserver.model import Call, Incoming, Reply
from tooldrill.mockserver.support import sse

CALL, SAY = {"call": "lookup", "args": {"city": "Oslo"}}, {"say": "Cold."}
anthropic = pytest.importorskip("anthropic")
ASK = {"model": "claude-opus-5", "max_tokens": 99, "messages": [{"role": "user", "content": "Hi"}]}
SEARCH = {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}
EVENT = pydantic.TypeAdapter(anthropic.types.RawMessageStreamEvent)
STREAMED = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


def played(app, *steps):
    drill = tooldrill.Drill()
    with drill:
        drill.play(*steps)
        answer = app()
    return answer, drill.runs[0]


def ask(**options):
    with anthropic.Anthropic(max_retries=0) as client:
        if not options.pop("stream", False):
            return client.messages.create(**{**ASK, **options})
        with client.messages.stream(**{**ASK, **options}) as stream:
            return stream.get_final_message()


def reply_to(*steps, **options):
    """The first reply, whatever the verdict on an app that then stops."""
    replies = []
    findings_of(lambda: replies.append(ask(**options)), *steps)
    return replies[0]


@STREAMED
@pytest.mark.parametrize(
    "options",
    [
        {"tools": [{**TOOL, "strict": True}, SEARCH]},
        {**claude.Searching.options, "model": "claude-sonnet-4-6"},
    ],
    ids=["unasked", "thinking"],
)
def test_every_reply_parses_into_the_sdks_types(stream, options):
    request = parsed(incoming("/v1/messages", {**ASK, **options, "stream": stream}))
    calls = [Call(request.form.call_ids.new(), "lookup", '{"city":"東京"}') for _ in "ab"]
    replies = [Reply("Done.", usage={"reasoning": 3}), Reply("Looking.", calls)]
    for name in dialects.FAULTS:
        try:
            fault = dialects.fault_for(request, name)
            replies.append(apply_fault(fault, request, replies[not fault.on_answer], 0))
        except CannotApply:
            continue
    assert len(replies) > 30
    for reply in replies:
        body = b"".join(dialects.render(request, reply, dialects.Memory()).frames)
        if not stream:
            assert not anthropic.types.Message.model_validate_json(body, strict=True).model_extra
            continue
        for frame in sse.frames(body):
            event = json.loads(frame.data)
            assert frame.lines[0] == f"event: {event['type']}\n".encode()
            assert event["type"] == "ping" or EVENT.validate_python(event).type == event["type"]


@STREAMED
def test_a_reply_has_thinking_then_text_then_calls(stream):
    step = {"say": "Looking.", "calls": [CALL, {"call": "now"}], "usage": {"input": 9, "cached": 4}}
    tools = [TOOL, {"name": "now", "input_schema": {"type": "object"}}]
    reply = reply_to(step, stream=stream, tools=tools, thinking={"type": "adaptive"})
    thought, text, first, second = reply.content
    assert (thought.thinking, bool(thought.signature), text.text) == ("", True, "Looking.")
    assert (first.input, second.input, reply.stop_reason) == ({"city": "Oslo"}, {}, "tool_use")
    assert first.id.startswith("toolu_01") and len(first.id) == 30
    assert (reply.usage.input_tokens, reply.usage.cache_read_input_tokens) == (5, 4)


def test_a_streamed_call_with_no_arguments_has_one_empty_fragment():
    request = parsed(incoming("/v1/messages", {**ASK, "stream": True}))
    wire = dialects.render(request, Reply(calls=[Call("a", "now", "{}")]), dialects.Memory())
    deltas = [event["delta"] for event in sse.events(b"".join(wire.frames)) if "delta" in event]
    assert [delta["partial_json"] for delta in deltas[:-1]] == [""]


@STREAMED
def test_a_call_that_is_cut_off_looks_whole_but_for_its_stop_reason(stream):
    step = {"call": "lookup", "raw_args": '{"days":2,"city":"Os', "finish": "length"}
    reply = reply_to(step, stream=stream, tools=[TOOL])
    assert (reply.content[0].input, reply.stop_reason) == ({"days": 2}, "max_tokens")


def test_the_model_goes_on_from_a_prefill():
    messages = [*ASK["messages"], {"role": "assistant", "content": "{"}]
    reply = reply_to({"say": {"a": 1}}, model="claude-haiku-4-5", messages=messages)
    assert json.loads("{" + reply.content[0].text) == {"a": 1}


@pytest.mark.parametrize(
    ("fault", "status", "kind"),
    [
        ("rate_limit", 429, "rate_limit_error"),
        ("server_error", 500, "api_error"),
        ("overloaded", 529, "overloaded_error"),
        ("bad_key", 401, "authentication_error"),
        ("request_too_large", 413, "request_too_large"),
        ("context_overflow", 400, "invalid_request_error"),
        ("stream_error", 200, "overloaded_error"),
    ],
)
def test_errors_have_the_real_status_and_type(fault, status, kind):
    def app():
        with pytest.raises(anthropic.APIStatusError) as raised:
            ask(stream=True)
        seen.append((raised.value.status_code, raised.value.body["error"]["type"]))

    seen = []
    findings_of(app, {**SAY, "fault": fault})
    assert seen == [(status, kind)]


class Strict(claude.Loop):
    model, options = "claude-opus-5", {"tools": [{**TOOL, "strict": True}, SEARCH]}


@pytest.mark.parametrize(
    ("loop", "fault"),
    [
        (Strict, "thinking_unasked"),
        (Strict, "schema_enforcement_failed"),
        (Strict, "server_tool_use"),
        (Strict, "pause_turn"),
        (Strict, "empty_text_block"),
        (claude.Searching, "redacted_thinking"),
        (claude.Searching, "server_tool_use"),
        (claude.Searching, "pause_turn"),
        (claude.Streamed, "truncated_json"),
    ],
)
def test_a_fault_plays_from_a_scenario_and_a_correct_loop_gets_past_it(loop, fault):
    answer, run = played(loop().ask, {**CALL, "fault": fault}, SAY)
    assert (answer, run.exchanges[0].fault.name) == ("Cold.", fault)
    assert [check for check in spelt(run.findings) if not check.endswith("?")] == []


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ({**CALL, "fault": "truncated_json"}, "can only hold arguments that are an object"),
        ({"call": "lookup", "raw_args": "[1"}, "can only hold arguments that are an object"),
        ({**CALL, "fault": "finish_stop"}, "it means nothing with Anthropic's Messages API"),
        ({**CALL, "fault": "redacted_thinking"}, "does not ask for thinking"),
    ],
)
def test_a_fault_that_cannot_happen_is_skipped_with_its_reason(step, reason):
    _, run = played(claude.Loop().ask, step, SAY)
    assert spelt(run.findings) == ["arguments.fault_skipped?"]
    assert reason in run.findings[0].message


@pytest.mark.parametrize("loop", [claude.Runner, claude.StreamedRunner])
def test_a_thread_keeps_its_tools_and_turns_also_for_a_retry(loop):
    again = {**CALL, "expect": {"tools": ["lookup"], "user": "weather"}}
    answer, run = played(loop().ask, CALL, again, {**SAY, "fault": "rate_limit"})
    assert (answer, run.findings) == ("Cold.", [])
    assert "tools" not in json.loads(run.exchanges[-1].raw)
    assert len(run.exchanges[-1].request.messages) == 5


def test_a_call_that_a_thread_holds_must_be_answered():
    found = findings_of(claude.RunnerFirstOnly().ask, {"calls": [CALL, CALL]}, SAY)
    assert found == ["protocol.unanswered_call"]


def test_tokens_are_counted_and_models_listed_with_no_script():
    def app():
        with anthropic.Anthropic() as client:
            asked = {"model": "m", "messages": ASK["messages"]}
            short = client.messages.count_tokens(**asked)
            long = client.beta.messages.count_tokens(**asked, tools=[TOOL])
            assert 0 < short.input_tokens < long.input_tokens
            for model in (*client.models.list(), client.models.retrieve("mine")):
                assert anthropic.types.ModelInfo.model_validate(model.to_dict()).type == "model"
        return ask().content[0].text

    answer, run = played(app, SAY)
    assert (answer, run.findings) == ("Cold.", [])


@pytest.mark.parametrize(
    ("path", "headers", "claimed"),
    [
        ("/messages", {}, True),
        ("/gateway/anthropic/v1/messages", {}, True),
        ("/gateway/messages", {"anthropic-version": "2023-06-01"}, True),
        ("/v1/threads/thread_1/messages", {}, False),
        ("/v1/messages/batches", {}, False),
    ],
)
def test_which_paths_are_its_own(path, headers, claimed):
    assert bool(dialects.claiming(Incoming("POST", path, headers=headers))) == claimed


@pytest.mark.parametrize("token", ["", "made-up"])
def test_a_drill_sets_each_clients_variables(token, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", token)
    seen = {}
    played(lambda: seen.update(os.environ) or ask(), SAY)
    for name in ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"):
        assert f"{seen[name]}/v1" == seen["OPENAI_BASE_URL"]
    assert seen["ANTHROPIC_API_KEY"] == seen["OPENAI_API_KEY"]
    # An empty token is unset, since old SDKs would send it as a header that is not valid.
    assert seen.get("ANTHROPIC_AUTH_TOKEN") == (seen["OPENAI_API_KEY"] if token else None)


def test_a_suite_on_openai_imports_only_the_declaration():
    code = f"""
import sys, tooldrill
from support.tiny import Tiny
from tooldrill.harness.audit.drills import all_drills
with tooldrill.Drill() as drill:
    drill.play({CALL}, {SAY}, allow=["chain.text_dropped"], rules_off=["empty_tools"])
    Tiny().ask()
assert "pause_turn" in all_drills()
print(*[name.rpartition(".")[2] for name in sys.modules if ".anthropic." in name])
"""
    env = {**os.environ, "PYTHONPATH": os.path.dirname(os.path.dirname(__file__))}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert done.stdout.split() == ["declared"], done.stderr
