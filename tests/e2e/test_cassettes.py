"""Recording, replaying and converting, with upstreams of our own on loopback."""

import base64
import contextlib
import gzip
import json
import os
import random
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import brotli
import openai
import pytest
import vcr
import yaml

import tooldrill
from support import (
    ROOT,
    bugs,
    checks_in,
    example,
    serving,
    slow,
    tiny_app,
    upstream,
)
from support.inprocess import cli
from support.loops import Loop, Streamed
from tooldrill.harness.files import convert
from tooldrill.mockserver import cassette

KEY = "my-own-credential-0123456789"
SHAPED = "sk-proj-" + "Ab3" * 12
SCRIPT = "[{call: lookup, args: {city: 東京}}, {say: 'In ${lookup.city} 🌧'}]"
RECORDED = sorted((ROOT / "cassettes").glob("*.yaml"))


def say(text, **more):
    messages = [{"role": "user", "content": text}]
    return openai.OpenAI().chat.completions.create(model="m", messages=messages, **more)


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "tape.yaml"


@pytest.fixture
def record(tape, monkeypatch):
    def record(url, app, **options):
        with monkeypatch.context() as patch:
            patch.setenv("OPENAI_BASE_URL", url)
            patch.setenv("OPENAI_API_KEY", KEY)
            with tooldrill.Drill() as drill:
                drill.cassette(tape, record="all", **options)
                return app()

    return record


@pytest.fixture
def replay(tape):
    def replay(app, **options):
        with tooldrill.Drill() as drill:
            drill.cassette(tape, **options)
            result = app()
        assert drill.runs[0].findings == []
        return result

    return replay


@pytest.fixture
def scripted(tmp_path):
    (tmp_path / "script.yaml").write_text(SCRIPT, encoding="utf-8")
    with upstream.scripted(tmp_path / "script.yaml") as url:
        yield url


@pytest.mark.parametrize("loop", [Loop, Streamed])
def test_a_cassette_is_readable_and_stock_vcrpy_replays_it(
    record, scripted, tape, loop, monkeypatch
):
    record(scripted, lambda: loop().ask("天気"))
    text = tape.read_text(encoding="utf-8")
    assert '"content": "天気"' in text and "🌧" in text
    about = yaml.safe_load(text)["metadata"]["tooldrill"]
    assert (about["format"], about["upstream"], about["recorded_at"][:2]) == (1, scripted, "20")
    monkeypatch.setenv("OPENAI_BASE_URL", scripted)
    monkeypatch.setenv("OPENAI_API_KEY", "-")
    with vcr.use_cassette(str(tape), record_mode="none", match_on=["uri", "body"]) as played:
        assert loop().ask("天気") == "In 東京 🌧"
        assert played.play_count == 2


def test_replay_matches_on_meaning(record, replay, scripted):
    class Reworded(Streamed):
        def write(self, result):
            return repr(dict(reversed(result.items())))

        def options(self):
            return {
                **super().options(),
                "user": "someone",
                "tools": super().options()["tools"][::-1],
            }

    record(scripted, lambda: Loop().ask("Weather on 2030-01-01?"))
    assert replay(lambda: Reworded().ask(" Weather  on 2030-01-01?\n")) == "In 東京 🌧"
    assert replay(lambda: Loop().ask("Weather on 2031-02-02?"), ignore=[r"\d{4}-\d\d-\d\d"])
    with ThreadPoolExecutor(20) as pool:
        ask = lambda _: Loop().ask("Weather on 2030-01-01?")  # noqa: E731
        assert replay(lambda: set(pool.map(ask, range(40)))) == {"In 東京 🌧"}


def test_a_miss_shows_a_diff_and_an_unplayed_exchange_is_found(record, replay, scripted):
    class Changed(Loop):
        def write(self, result):
            return super().write({**result, "unit": "f"})

    class Lazy(Loop):
        cap = 1

        def at_cap(self):
            pass

    record(scripted, lambda: Loop().ask())
    with pytest.raises(tooldrill.DrillFailed) as caught:
        replay(lambda: Changed().ask())
    (finding,) = caught.value.findings
    assert (finding.check, finding.message.splitlines()[1:3]) == (
        "replay.miss",
        [
            '- result 1: {"city": "東京", "days": 1, "unit": "[-c-]"}',
            '+ result 1: {"city": "東京", "days": 1, "unit": "{+f+}"}',
        ],
    )
    with pytest.raises(tooldrill.DrillFailed, match="replay.unplayed"):
        replay(lambda: Lazy().ask())


def test_repeats_come_in_order_and_other_endpoints_are_kept(record, replay):
    def answer(handler):
        if handler.path.endswith("embeddings"):
            handler.reply({"data": [{"embedding": [0.5], "index": 0}]})
        elif len(seen) == 1:
            handler.reply({"error": {"message": "busy"}}, 500, retry_after_ms="1")
        else:
            handler.reply(upstream.completion(f"reply {len(seen)}"))

    def app():
        texts = [say("Hi").choices[0].message.content for _ in range(2)]
        return texts, openai.OpenAI().embeddings.create(model="e", input="x").data[0].embedding

    with upstream.canned(answer) as (url, seen):
        assert record(url, app) == (["reply 2", "reply 3"], [0.5])
    assert replay(app) == (["reply 2", "reply 3"], [0.5])


def test_no_secret_is_written_and_the_cassette_still_replays(record, replay, tape):
    leak = f"{KEY} and {SHAPED} of ACME-42"

    def answer(handler):
        handler.begin(
            200, "text/event-stream", set_cookie="id=crumb", openai_organization="org-mine"
        )
        for start in range(0, len(leak), 5):
            handler.event({"content": leak[start : start + 5]})
        handler.event({}, "stop")

    def app():
        chunks = say(
            json.dumps(f"Mine:\n{SHAPED} {leak}"), stream=True, extra_query={"api_key": KEY}
        )
        text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
        app.on_disk = "".join(path.read_text() for path in tape.parent.iterdir())
        return text

    with upstream.canned(answer) as (url, seen):
        assert record(url, app, redact=[r"ACME-\d+"]) == leak
    assert seen[0].headers["authorization"] == f"Bearer {KEY}"
    for written in (app.on_disk, tape.read_text()):
        assert not [
            part for part in ("credential", "Ab3", "ACME", "crumb", "org-mine") if part in written
        ]
    assert replay(app) == "[REDACTED] and [REDACTED] of [REDACTED]"


def test_a_stream_passes_through_as_it_arrives(record):
    got_first = threading.Event()

    def answer(handler):
        handler.begin(200, "text/event-stream")
        handler.event({"content": "first"})
        handler.event({"content": f"{got_first.wait(20)}"}, "stop")

    def app():
        return [
            (chunk.choices[0].delta.content, got_first.set())[0] for chunk in say("Hi", stream=True)
        ]

    with upstream.canned(answer) as (url, _):
        assert record(url, app) == ["first", "True"]


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (None, "cannot be reached"),
        slow(lambda h: time.sleep(8), "had not answered|sent nothing"),
        (
            lambda h: h.reply({"error": {"message": f"Bad key {KEY}"}}, 401),
            "answered 401: Bad key .REDACTED",
        ),
        (lambda h: h.reply({}, 307, location="/elsewhere"), "redirects to /elsewhere"),
    ],
    ids=["down", "slow", "401", "redirect"],
)
def test_a_failing_upstream_leaves_the_old_cassette(record, tape, answer, said, monkeypatch):
    def app():
        with contextlib.suppress(openai.APIError):
            say("Hi")

    tape.write_text("interactions: []")
    (tape.parent / "pyproject.toml").write_text("[tool.tooldrill]\ntimeout = 2")
    monkeypatch.chdir(tape.parent)
    with upstream.canned(answer) as (url, seen), socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(tooldrill.DrillFailed, match=said) as caught:
            record(url if answer else f"http://127.0.0.1:{closed.getsockname()[1]}/v1", app)
    assert [finding.check for finding in caught.value.findings] == ["replay.upstream_failed"]
    assert (tape.read_text(), len(seen), list(tape.parent.glob("*.journal"))) == (
        "interactions: []",
        bool(answer),
        [],
    )


def test_a_failed_test_leaves_the_old_cassette_and_its_journal(record, scripted, tape):
    tape.write_text("interactions: []")
    with pytest.raises(ZeroDivisionError):
        record(scripted, lambda: Loop().ask() and 1 / 0)
    assert tape.read_text() == "interactions: []"
    assert len(cassette.load(f"{tape}.journal").interactions) == 2


CHATTER = """
import http.client, json, os, sys
server = http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2])
for number in range(1, 300):
    messages = [{"role": "user", "content": str(number)}]
    body = {"model": "m", "messages": messages, "stream": number % 2 == 0}
    server.request("POST", "/v1/chat/completions", json.dumps(body))
    reply = server.getresponse()
    while b'"stop"' not in (line := reply.readline()):
        assert line
    os.write(os.open("received", os.O_WRONLY | os.O_APPEND | os.O_CREAT), b".")
    reply.read()
"""


@pytest.mark.parametrize("seed", [0, *map(slow, range(1, 12))])
def test_kill_9_loses_nothing(tape, seed):
    def answer(handler):
        if not json.loads(handler.body)["stream"]:
            return handler.reply(upstream.completion("word " * 3000))
        handler.begin(200, "text/event-stream")
        handler.event({"content": "word " * 3000})
        return handler.event({}, "stop")

    chance, received = random.Random(seed), tape.parent / "received"
    tape.write_text("interactions: []")
    received.touch()
    with upstream.canned(answer) as (url, _):
        command = [sys.executable, "-m", "tooldrill", "record", tape, "--upstream", url, "--"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(
            [*command, sys.executable, "-c", CHATTER], cwd=tape.parent, **quiet
        ) as recorder:
            target = chance.randint(1, 8)
            while received.stat().st_size < target:
                assert recorder.poll() is None
                time.sleep(0.001)
            time.sleep(chance.random() * 0.03)
            recorder.kill()
    time.sleep(0.1)
    saved = convert.transcript(cassette.load(f"{tape}.journal")).exchanges
    assert len(saved) >= received.stat().st_size
    assert {exchange.reply.text for exchange in saved} == {"word " * 3000}
    assert tape.read_text() == "interactions: []"


def test_a_journal_that_is_torn_anywhere_opens(record, scripted, tape):
    record(scripted, lambda: Loop().ask("天気"))
    whole, journal = tape.read_bytes(), tape.with_suffix(".journal")
    for size in range(0, len(whole), 97):
        journal.write_bytes(whole[:size])
        assert len(cassette.load(str(journal)).interactions) == whole[:size].count(
            b"# end of exchange\n"
        )


ASKED = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hi"}]})
SAID = json.dumps(upstream.completion("東京"))
URI = "https://api.openai.com/v1/chat/completions"
OK = {"code": 200}
GZIPPED = base64.b64encode(gzip.compress(SAID.encode())).decode()


def vcrpy(request, response):
    return yaml.dump(
        {
            "interactions": [
                {"request": {"method": "POST", "uri": URI, **request}, "response": response}
            ]
        }
    )


@pytest.mark.parametrize(
    "text",
    [
        vcrpy({"body": ASKED}, {"status": OK, "body": {"string": gzip.compress(SAID.encode())}}),
        vcrpy(
            {"body": ASKED},
            {
                "status": OK,
                "headers": {"Content-Encoding": ["br"]},
                "body": {"string": brotli.compress(SAID.encode())},
            },
        ),
        vcrpy({"parsed_body": json.loads(ASKED)}, {"status": OK, "parsed_body": json.loads(SAID)}),
        vcrpy(
            {"body": ASKED},
            {"status_code": 200, "headers": {"content-encoding": ["br"]}, "content": SAID},
        ),
        "http_interactions:\n- request: {method: post, uri: '<BASE>/chat/completions', "
        f"body: {{string: '{ASKED}'}}}}\n"
        f"  response: {{status: {{code: 200}}, body: {{string: !binary {GZIPPED} }}}}",
        json.dumps(
            {
                "log": {
                    "entries": [
                        {
                            "request": {"method": "POST", "url": URI, "postData": {"text": ASKED}},
                            "response": {
                                "status": 200,
                                "content": {"text": GZIPPED, "encoding": "base64"},
                            },
                        }
                    ]
                }
            }
        ),
    ],
    ids=["gzip", "brotli", "parsed_body", "old_httpx", "ruby", "har"],
)
def test_other_recorders_forms(replay, tape, text):
    tape.write_text(text)
    assert replay(lambda: say("Hi")).choices[0].message.content == "東京"


def test_a_flaw_is_an_error_when_recorded_and_a_warning_on_replay(record, tape, tmp_path):
    (tmp_path / "two.yaml").write_text("[{calls: [{call: note}, {call: note}]}, {say: Done}]")
    with upstream.scripted(tmp_path / "two.yaml") as url:
        for _ in range(2):  # the second does not replace the first
            with pytest.raises(tooldrill.DrillFailed, match="dispatch.unanswered_call"):
                record(url, lambda: bugs.EchoesOnlyFirstCall().ask())
    assert len(list(tmp_path.glob("*.journal"))) == 1
    assert cli("lint", tape).returncode == 1
    with tooldrill.Drill() as drill:
        drill.cassette(tape)
        bugs.EchoesOnlyFirstCall().ask()
    assert [(f.check, f.severity) for f in drill.runs[0].findings] == [
        ("dispatch.unanswered_call", "warning")
    ]


@pytest.mark.parametrize("off", [[], ["--rule-off=empty_tools"]])
def test_a_rule_is_off_when_recording_replaying_and_linting(tape, tmp_path, off):
    (tmp_path / "lax.yaml").write_text("{rules_off: [empty_tools], steps: [{say: Hello}]}")
    app = ["--", *tiny_app("TOOLS.clear()")]
    report = tmp_path / "report.json"
    with upstream.scripted(tmp_path / "lax.yaml") as url:
        for command, rest in [
            ("record", ["--upstream", url, "--prompt=Hi", *app]),
            ("run", app),
            ("lint", []),
        ]:
            done = cli(command, tape, "--json", report, *off, *rest, env={"OPENAI_API_KEY": KEY})
            assert done.returncode == 0, done.stderr
            assert checks_in(report, "warning") == (set() if off else {"protocol.empty_tools"})


@pytest.mark.parametrize(
    ("app", "script"),
    [
        ("map", "tokyo-map.yaml"),
        ("playlist", "playlist/save-and-play.yaml"),
        ("weather", "weather/two-cities.yaml"),
        ("mail", "mail/declined.yaml"),
        ("react", "react/wrong-tool.yaml"),
    ],
)
@pytest.mark.slow
def test_record_replay_and_convert_each_example(app, script, tape, tmp_path):
    loaded = yaml.safe_load((ROOT / "scenarios" / script).read_bytes())
    typed = "\n".join(
        [loaded["prompt"], *(step["user"] for step in loaded["steps"] if "user" in step)]
    )
    env = {"PLAYLIST_FOLDER": str(tmp_path)}
    with upstream.scripted(ROOT / "scenarios" / script) as url:
        command = [sys.executable, "-m", "tooldrill", "record", tape, "--upstream", url, "--"]
        command += [*example(app)[:2], loaded["prompt"]]
        subprocess.run(command, input=typed.encode(), env={**os.environ, **env}, check=True)
    (converted := tmp_path / "converted.yaml").write_text(
        cli("convert", tape).stdout, encoding="utf-8"
    )
    done = cli("run", tape, converted, "--json", tmp_path / "r.json", "--", *example(app), env=env)
    assert (done.returncode, checks_in(tmp_path / "r.json", "warning")) == (0, set()), done.stdout
    if app == "map":
        steps = yaml.safe_load(converted.read_bytes())["steps"]
        assert steps[0]["returns"] == {"lat": 35.681236, "lng": 139.767125}
        assert steps[1]["args"] == {"lat": "${geocoding.lat}", "lng": "${geocoding.lng}"}


@pytest.mark.parametrize("path", RECORDED, ids=lambda path: path.stem)
@pytest.mark.slow
def test_the_real_models_sessions_replay_and_convert(path, tmp_path):
    (converted := tmp_path / "converted.yaml").write_text(
        cli("convert", path).stdout, encoding="utf-8"
    )
    app = [*example("weather"), *(["--plain"] if "plain" in path.stem else [])]
    done = cli("run", path, converted, "--", *app)
    assert done.returncode == 0, done.stdout
    assert "call: get_weather" in converted.read_text(encoding="utf-8")


def test_serve_replays_a_cassette(record, scripted, tape, monkeypatch):
    record(scripted, lambda: Loop().ask())
    with serving(tape) as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        monkeypatch.setenv("OPENAI_API_KEY", "-")
        assert [Loop().ask(), Streamed().ask()] == ["In 東京 🌧"] * 2
