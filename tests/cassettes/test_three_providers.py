"""One app talks to OpenAI, Anthropic and Gemini, and each has an upstream of its own."""

import asyncio
import contextlib
import json
import sys

import pytest

from support import slow, three_providers, upstream
from support.inprocess import cli, run_pytest
from support.tapes import answering
from tooldrill.harness.files.recording import Plan, Recording
from tooldrill.harness.settings import Settings
from tooldrill.harness.targets import environment
from tooldrill.mockserver import scenario
from tooldrill.mockserver.http.server import Server
from tooldrill.mockserver.model import Incoming
from tooldrill.mockserver.session import Session
from tooldrill.mockserver.sources.script.player import Player
from tooldrill.mockserver.sources.upstreams import NoUpstream, Upstreams

KEYS = {
    "openai": "1c9e77b04a5d83f26e0b19c7da3f8501",
    "anthropic": "2d8f66a13b4c92e57f1a08d6cb2e9402",
    "gemini": "3e7055f22c3ba1d4802917e5bc1da303",
}
ENV = {f"{name.upper()}_API_KEY": key for name, key in KEYS.items()}
APP = ["--", sys.executable, three_providers.__file__]
GEMINI = "/v1beta/models/gemini-2.5-flash"


@pytest.fixture
def upstreams():
    """By provider, its URL and the requests that came to it."""
    found = {}
    with contextlib.ExitStack() as stack:
        for name in KEYS:
            steps = [{"call": "weather", "args": {"city": "Oslo"}}, {"say": f"{name}-said"}]
            server, seen = stack.enter_context(contextlib.closing(Server())), []
            server.sessions.default = Session(Player([scenario.build({"steps": steps}, name)]))
            server.sessions.default.on_request = lambda got, _, seen=seen: seen.append(got)
            url = server.base_url if name == "openai" else server.base_url.removesuffix("/v1")
            found[name] = url, seen
        yield found


def flags(upstreams, flag="--upstream"):
    return [f"{flag}={name}={url}" for name, (url, _) in upstreams.items()]


def counts(upstreams):
    return [len(seen) for _, seen in upstreams.values()]


def assert_each_key_went_to_its_own(upstreams, text):
    for name, (_, seen) in upstreams.items():
        assert {each for each, key in KEYS.items() for got in seen if key in repr(got)} == {name}
    assert not [key for key in KEYS.values() if key in text] and "key=" not in text


@slow
def test_record_replay_change_diff_and_convert(tape, tmp_path, upstreams):
    record = ["record", tape.path, *flags(upstreams)]
    assert cli(*record, *APP, "A?", "B?", "C?", env=ENV).returncode == 0
    assert_each_key_went_to_its_own(upstreams, before := tape.text)
    (old := tmp_path / "old.yaml").write_text(before)

    assert cli("run", tape.path, *APP, "A?", "B?", "C?").returncode == 0
    missed = cli("run", tape.path, *APP, "A?", "Other?", "C?")
    assert "{+Other+}" in missed.stdout and all(flag in missed.stdout for flag in flags(upstreams))
    assert counts(upstreams) == [2, 2, 2]

    only_one = ["record", tape.path, "--changed", flags(upstreams)[1]]
    assert cli(*only_one, *APP, "A?", "Other?", "C?", env=ENV).returncode == 0
    assert counts(upstreams) == [2, 4, 2]
    entries = before.partition("interactions:\n")[2].split("# end of exchange\n")[:-1]
    assert [entry in tape.text for entry in entries] == [True, True, False, False, True, True]
    missed = cli("run", tape.path, *APP, "A?", "B?", "C?")
    assert all(flag in missed.stdout for flag in flags(upstreams))

    changes = cli("diff", old, tape.path).stdout.splitlines()
    assert changes[:3] == ["Exchange 3 has changed:", "- user: [-B-]?", "+ user: {+Other+}?"]
    for number, name in enumerate(KEYS, 1):
        script = cli("convert", tape.path, "--conversation", number).stdout
        assert f"say: {name}-said" in script and "sky: clear" in script


TEST = """
from support.three_providers import ask_all

def test_it(drill):
    drill.cassette("three.yaml")
    assert ask_all("A?", "B?", "C?") == ["openai-said", "anthropic-said", "gemini-said"]
"""


@slow
def test_in_pytest_also_where_a_variable_points_at_loopback(tmp_path, upstreams, monkeypatch):
    with answering(lambda _: "Not me") as (own_mock, seen):
        for name, value in {**ENV, "ANTHROPIC_BASE_URL": own_mock}.items():
            monkeypatch.setenv(name, value)
        for options in (["--drill-record=all", *flags(upstreams, "--drill-upstream")], []):
            runs = run_pytest(TEST, *options, folder=tmp_path).runs
            assert [run["status"] for run in runs] == ["passed"]
    assert counts(upstreams) == [2, 2, 2] and seen == []
    assert_each_key_went_to_its_own(upstreams, (tmp_path / "three.yaml").read_text())


@slow
def test_a_provider_with_no_upstream_is_refused(tape, upstreams):
    bare = f"--upstream={upstreams['openai'][0]}"
    done = cli("record", tape.path, bare, *APP, "A?", "B?", "C?", env=ENV)
    assert done.returncode == 1 and "--upstream anthropic=URL" in " ".join(done.stderr.split())
    assert counts(upstreams) == [2, 0, 0] and not tape.path.exists()


def route(given, path, headers, query="", alias=""):
    """Nothing is sent."""
    upstreams = Upstreams(given, lambda name: ENV.get(name, ""), alias=alias)
    return upstreams.route(Incoming("POST", path, b"{}", query, headers))


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("openai", "/v1/chat/completions"),
        ("anthropic", "/v1/messages"),
        ("gemini", f"{GEMINI}:generateContent"),
    ],
)
def test_a_client_that_sends_every_key_to_all(name, path):
    headers = {
        "authorization": f"Bearer {KEYS['openai']}",
        "x-api-key": KEYS["anthropic"],
        "x-goog-api-key": KEYS["gemini"],
    }
    given = [f"{each}=http://{each}.test" for each in KEYS]
    found = route(given, path, headers, f"key={KEYS['gemini']}")
    assert found.url.startswith(f"http://{name}.test/")
    assert [each for each, key in KEYS.items() if key in repr(found[2:])] == [name]


@pytest.mark.parametrize(
    ("name", "path", "headers"),
    [
        ("anthropic", "/v1/messages/count_tokens", {"anthropic-version": "2023-06-01"}),
        ("anthropic", "/v1/files", {"authorization": f"Bearer {KEYS['anthropic']}"}),
        ("gemini", f"{GEMINI}:countTokens", {"x-goog-api-key": "one-in-the-apps-code"}),
    ],
)
def test_an_endpoint_beside_the_model_is_its_providers(name, path, headers):
    assert route([f"{name}=http://up.test"], path, headers).url == f"http://up.test{path}"
    with pytest.raises(NoUpstream, match=f"--upstream {name}=URL"):
        route(["http://up.test/v1"], path, headers)


def test_our_dummy_key_gives_way_to_that_providers_real_one():
    dummy = environment.dummy_key()  # as in GOOGLE_API_KEY, where the user has GEMINI_API_KEY
    found = route(["gemini=http://up.test"], STREAM, {"x-goog-api-key": dummy}, f"key={dummy}")
    assert found.headers == {"x-goog-api-key": KEYS["gemini"]}
    assert found.url == f"http://up.test{STREAM}?key={KEYS['gemini']}"


def test_naming_a_provider_gives_it_none_of_openais_requests():
    with pytest.raises(NoUpstream, match="--upstream openai=URL"):
        route(["anthropic=http://up.test"], "/v1/chat/completions", {}, alias="anthropic")


def events(*each):
    return b"".join(
        f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n".encode()
        for kind, data in each
    )


BEGUN = events(("message_start", {"message": {"content": []}}))
STOPPED = BEGUN + events(("message_delta", {"delta": {"stop_reason": "end_turn"}}))
PART = b'{"candidates": [{"content": {"parts": [{"text": "Hi"}]}}]}'
LAST = PART.replace(b"}}]", b'}, "finishReason": "STOP"}]')
STREAM = f"{GEMINI}:streamGenerateContent"


@pytest.mark.parametrize(
    ("path", "reply", "whole"),
    [
        ("/v1/messages", BEGUN, False),
        ("/v1/messages", BEGUN + b"data: [DONE]\n\n", False),
        ("/v1/messages", BEGUN + events(("error", {"error": {"message": "Overloaded"}})), False),
        ("/v1/messages", STOPPED, False),
        ("/v1/messages", STOPPED + events(("message_stop", {})), True),
        (f"{STREAM}?alt=sse", b"data: %s\r\n\r\n" % PART, False),
        (f"{STREAM}?alt=sse", b'data: %s\r\n\r\n{\n"error": {"code": 503}}' % LAST, False),
        (f"{STREAM}?alt=sse", b"data: %s\r\n\r\n" % LAST, True),
        (STREAM, ("application/json", b"[%s," % LAST), False),
        (STREAM, ("application/json", b"[%s,%s]" % (PART, LAST)), True),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_reply_is_whole_by_its_own_dialects_end(tape, path, reply, whole):
    assert record_one(tape, path, lambda handler: write(handler, reply)) == whole


def test_geminis_refusal_of_a_key_is_not_recorded(tape):
    error = {"code": 400, "message": "API key not valid. Please pass a valid API key."}
    path = f"{GEMINI}:generateContent"
    assert not record_one(tape, path, lambda handler: handler.reply({"error": error}, 400))


def write(handler, reply):
    kind, data = reply if isinstance(reply, tuple) else ("text/event-stream", reply)
    handler.begin(200, kind)
    handler.wfile.write(data)


def record_one(tape, path, answer):
    """Gives whether the cassette was written."""
    messages = [{"role": "user", "content": "Hi"}]
    body = {"model": "m", "max_tokens": 9, "stream": True, "messages": messages}
    body = body if "messages" in path else {"contents": [{"parts": [{"text": "Hi"}]}]}

    async def ask():
        route, _, query = path.partition("?")
        wire = await live.session.respond(Incoming("POST", route, json.dumps(body).encode(), query))
        if not isinstance(wire.chunks, list):
            async for _ in wire.chunks:
                pass
        live.close(ended_well=True)
        await asyncio.sleep(0.01)  # for its client to close

    with upstream.canned(answer) as (url, seen):
        live = Recording("", Plan(tape.path, [f"{name}={url}" for name in KEYS]), Settings())
        asyncio.run(ask())
    assert len(seen) == 1
    return tape.path.exists()
