"""Bad input gets a clear refusal, quickly, and hurts nothing."""

import gzip
import json
import socket
import subprocess
import sys

import httpx2
import openai
import pytest
import yaml

import tooldrill
from support import findings_of, serving
from support.loops import Loop

CALL = {"call": "lookup", "args": {"city": "Paris"}}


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

    assert findings_of(ask, {"say": "Hello"}) == ["protocol.too_large"]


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
    request = {"method": "POST", "uri": "/v1/chat/completions"}  # a download would stay packed
    return yaml.dump(
        {"interactions": [{"request": request, "response": response}]}, Dumper=yaml.CDumper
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
@pytest.mark.slow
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


@pytest.mark.parametrize("depth", [150, 900, 3000])
@pytest.mark.parametrize("script", [CALL, {**CALL, "fault": "wrong_type"}])
def test_a_deep_schema_is_served_or_refused_but_is_no_failure_of_ours(depth, script):
    schema = '{"type":"object","properties":{"a":' * (depth // 2) + "{}" + "}}" * (depth // 2)
    tool = '{"type":"function","name":"lookup","parameters":' + schema + "}"
    body = '{"model":"m","input":"Hi","tools":[' + tool + "]}"
    url = f"{tooldrill.Drill().base_url}/responses"
    found = findings_of(lambda: httpx2.post(url, content=body), script)
    assert set(found) <= {"arguments.fault_skipped?", *(["protocol.too_large"] * (depth > 200))}
