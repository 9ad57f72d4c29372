"""Token counts, early finishes, pace, stalls, comments and HTTP errors, as a step gives them."""

import asyncio
import json
import time

import openai
import pytest

from support import findings_of, found_in, spelt, tiny_app
from support.inprocess import cli, run_pytest
from support.loops import Loop
from support.wire import SAMPLES, parsed
from tooldrill.mockserver import dialects, scenario
from tooldrill.mockserver.session import Session
from tooldrill.mockserver.sources.script.player import Player

CALL = {"call": "lookup", "args": {"city": "Paris"}}
SAY = {"say": "It is sunny in Paris."}
HI = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
EACH = pytest.mark.parametrize("form", SAMPLES)
STREAMED = pytest.mark.parametrize("stream", [False, True])


def played(form, stream, step):
    """The wire, and what a client reads in it."""
    incoming = SAMPLES[form](stream)
    wire = asyncio.run(Session(Player([scenario.build([step])])).respond(incoming))
    body = b"".join(wire.frames)
    return wire, dialects.read(parsed(incoming), wire.status, body, dialects.Memory())


@EACH
@STREAMED
@pytest.mark.parametrize("finish", ["length", "content_filter"])
def test_finish_keeps_the_text(form, stream, finish):
    _, reply = played(form, stream, SAY | {"finish": finish})
    assert (reply.text, reply.finish) == (SAY["say"], finish)


@EACH
def test_cut_off_also_cuts_text(form):
    _, reply = played(form, False, SAY | {"fault": "cut_off"})
    assert (reply.text, reply.finish) == ("It is sunn", "length")


@EACH
def test_usage_is_on_every_wire(form):
    wire, _ = played(form, False, SAY | {"usage": {"input": 9000, "cached": 7777, "output": 5555}})
    assert b"7777" in wire.frames[0] and b"5555" in wire.frames[0]


@EACH
@STREAMED
def test_a_stall_never_gives_the_whole_reply(form, stream):
    wire, reply = played(form, stream, CALL | {"fault": "stall"})
    assert wire.stall and not (reply and reply.complete)


@EACH
def test_comments_leave_the_stream_whole(form):
    wire, reply = played(form, True, SAY | {"fault": "keep_alive"})
    assert wire.frames[0].startswith(b":") and (reply.text, reply.complete) == (SAY["say"], True)


@EACH
def test_an_http_error_is_in_the_dialects_envelope(form):
    fault = {"name": "http", "status": 429, "message": "Slow down", "headers": {"Retry-After": 7}}
    wire, error = played(form, False, SAY | {"fault": fault})
    assert (error.status, error.message) == (429, "Slow down")
    assert {k: v for k, v in wire.headers.items() if "retry-after" in k} == {"retry-after": "7"}


def test_usage_as_the_sdk_reads_it(drill):
    drill.play(SAY | {"usage": {"input": 1000, "cached": 800, "output": 50, "reasoning": 20}})
    options = {"stream": True, "stream_options": {"include_usage": True}}
    *_, last = openai.OpenAI().chat.completions.create(**HI, **options)
    assert (last.usage.total_tokens, last.usage.prompt_tokens_details.cached_tokens) == (1050, 800)
    usage = openai.OpenAI().responses.create(model="m", input="Hi").usage
    assert (usage.input_tokens, usage.output_tokens_details.reasoning_tokens) == (1000, 20)


def test_an_app_may_ask_again_after_a_cut(drill):
    drill.play({"say": "It is", "finish": "length"}, SAY)
    create = openai.OpenAI().chat.completions.create
    assert [create(**HI).choices[0].message.content for _ in range(2)] == ["It is", SAY["say"]]


def test_pace(drill):
    drill.play(SAY | {"pace": 0.02})
    began = time.monotonic()
    chunks = list(openai.OpenAI().chat.completions.create(**HI, stream=True))
    assert time.monotonic() - began >= 0.02 * (len(chunks) - 1) > 0


@pytest.mark.parametrize(("status", "requests"), [(503, 4), (403, 1)])
def test_http_strikes_so_many_times(drill, status, requests):
    drill.play(CALL | {"fault": {"name": "http", "status": status, "times": 2}}, SAY)
    try:
        Loop().ask()
    except openai.PermissionDeniedError:
        assert status == 403
    assert len(drill.requests) == requests


def test_comments_for_ever_do_not_hold_the_script():
    class Streamed(Loop):
        stream = True

    fault = {"name": "keep_alive", "times": "forever"}
    assert findings_of(lambda: Streamed().ask(), CALL | {"fault": fault}, SAY) == []


@pytest.mark.slow
def test_a_retry_after_a_stall_gets_the_step(drill):
    drill.play(SAY | {"fault": "stall"})
    client = openai.OpenAI(timeout=1, max_retries=2)
    assert client.chat.completions.create(**HI).choices[0].message.content == SAY["say"]


IMPATIENT = """
import socket; socket.setdefaulttimeout({})
complete = Tiny.complete
def again(self):
    try: return complete(self)
    except TimeoutError: return complete(self)
    except Exception: raise GaveUp("no reply")
Tiny.complete = again
"""


@pytest.mark.slow
@pytest.mark.parametrize(("seconds", "checks"), [(1, []), (None, ["terminate.hung"])])
def test_a_stall_shows_a_missing_time_out(tmp_path, seconds, checks):
    (tmp_path / "s.json").write_text(json.dumps([CALL | {"fault": "stall"}, SAY]))
    app = tiny_app(IMPATIENT.format(seconds))
    done = cli("run", "s.json", "--timeout=4", "--json=r.json", "--", *app, cwd=tmp_path)
    assert found_in(tmp_path / "r.json") == checks
    assert ("The reply stalled" in done.stdout) == bool(checks)


@pytest.mark.slow
def test_so_it_does_in_pytest(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.tooldrill]\ntimeout = 1")
    source = "from support.tiny import Tiny\ndef test_it(drill):\n"
    source += "    drill.play({'say': 'Hi', 'fault': 'stall'})\n    Tiny().ask()"
    (run,) = run_pytest(source, folder=tmp_path).runs
    assert spelt(run["findings"]) == ["terminate.hung"]


def test_a_stall_with_an_end_only_warns():
    fault = {"name": "stall", "seconds": 0.01}
    assert findings_of(lambda: Loop().ask(), CALL | {"fault": fault}, SAY) == [
        "recover.no_timeout?"
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("seconds", "checks"), [(1, []), (None, ["recover.no_timeout?"])])
def test_an_audit_does_not_wait_a_stall_out(tmp_path, seconds, checks):
    options = ["--all-tools", "--drill=stall", "--drill=http", "--json=r.json"]
    done = cli("audit", *options, "--", *tiny_app(IMPATIENT.format(seconds)), cwd=tmp_path)
    assert (done.returncode, found_in(tmp_path / "r.json")) == (0, checks)


def test_an_app_that_chokes_on_comments_only_warns_in_an_audit():
    result = run_pytest("""
import json, openai, tooldrill
from support.loops import Loop

class Chokes(Loop):
    def complete(self):
        raw = self.client.chat.completions.with_streaming_response
        with raw.create(model="m", stream=True, **self.options()) as response:
            lines = [line[6:] for line in response.read().splitlines() if line][:-1]
        chunk = openai.types.chat.ChatCompletionChunk
        return self.join([chunk.model_validate(json.loads(line)) for line in lines])

@tooldrill.audit(all_tools=True, drills=["single_call", "keep_alive"])
def test_audit():
    Chokes().ask()

def test_scenario(drill):
    drill.play({"call": "lookup", "args": {"city": "Paris"}, "fault": "keep_alive"}, {"say": "Hi"})
    Chokes().ask()
""")
    found = [spelt(run["findings"]) for run in result.runs]
    assert found == [[], ["recover.crashed?"], ["recover.crashed"]], result.stdout.str()
    result.assert_outcomes(passed=2, failed=1)
