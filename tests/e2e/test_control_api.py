"""The control API of `tooldrill serve`, as a test in any language uses it."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import httpx2
import pytest

from support import serving, spelt
from support.tiny import TOOLS, Tiny
from tooldrill.harness.control import posted_runs
from tooldrill.harness.settings import Settings
from tooldrill.mockserver.http.origins import Origins
from tooldrill.mockserver.http.sessions import Sessions

CALL = {"call": "lookup", "args": {"city": "Paris"}}
HI = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "tools": TOOLS}
PROBES = ["GET /health", "GET /", "HEAD /v1/models", "POST /ping", "OPTIONS /v1/chat/completions"]


def client_of(*files):
    with (
        mock.patch.dict(os.environ, OPENAI_API_KEY="the-servers-own-key"),
        serving(*files) as url,
        httpx2.Client(base_url=url.removesuffix("/v1"), timeout=60) as client,
    ):
        del os.environ["OPENAI_API_KEY"]
        yield client


@pytest.fixture(scope="module")
def http():
    yield from client_of()


def begin(http, *steps):
    reply = http.post("/tooldrill/sessions", json={"steps": steps})
    assert reply.status_code == 201, reply.text
    return reply.json()


def end(http, session):
    return http.delete(f"/tooldrill/sessions/{session['id']}").json()


def test_sessions_run_side_by_side(http):
    def converse(number):
        session = begin(http, CALL, {"say": f"{number} in ${{lookup.city}}"})

        class App(Tiny):
            def complete(self):
                reply = http.post(f"{session['base_url']}/chat/completions", json=self.options())
                return reply.json()["choices"][0]["message"]

        said = App().ask()
        bodies = http.get(f"/tooldrill/sessions/{session['id']}/requests").json()
        report = end(http, session)
        return said, [len(body["messages"]) for body in bodies], report["ok"], report["text"][:4]

    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(converse, range(16)))
    assert found == [(f"{n} in Paris", [1, 3], True, "PASS") for n in range(16)]


def test_a_header_names_the_session_and_its_end_gives_the_verdict(http):
    session = begin(http, CALL, {"say": "Sunny"})
    named = {"x-tooldrill-session": session["id"]}
    assert http.post("/v1/chat/completions", json=HI, headers=named).status_code == 200
    report = end(http, session)
    assert not report["ok"]
    assert spelt(report["runs"][0]["findings"]) == ["dispatch.unanswered_call"]
    assert "ended without answering" in report["text"]
    assert "no session" in end(http, session)["detail"]
    late = http.post("/v1/chat/completions", json=HI, headers=named)
    assert (late.status_code, "no session" in late.text) == (400, True)


def test_env_points_an_app_here_and_holds_nothing_of_the_servers(http):
    session = begin(http, {"say": "Hello"})
    assert "the-servers-own-key" not in json.dumps(session)
    with mock.patch.dict(os.environ, session["env"]):
        assert Tiny().ask() == "Hello"
    assert end(http, session)["ok"]


def test_a_session_that_was_never_asked_has_not_passed(http):
    report = end(http, begin(http, {"say": "Hello"}))
    assert spelt(report["runs"][0]["findings"]) == ["chain.no_request"]


def test_with_no_file_a_request_is_told_of_sessions(http):
    assert http.get("/tooldrill/health").status_code == 200
    assert "/tooldrill/sessions" in http.post("/v1/chat/completions", json=HI).text
    assert http.post("/tooldrill/reset", json={"steps": [{"say": "a"}]}).status_code == 422


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"steps": [{"sya": "a"}]}', "Did you mean 'say'?"),
        (b'{"steps": [{"say": "a"}], "allow": ["nothing"]}', "no check or family"),
        (b'{"\\ud800": 1}', "unknown key"),
        (b'"scenarios/tokyo-map.yaml"', "expected"),
        (b"steps: []", "JSON"),
        (b"\xff", "JSON"),
        (b"", "JSON"),
        (b"[" * 100_000, "deep"),
        (b" " * 9 * 2**20, "8 MiB"),
    ],
    ids=range(9),
)
def test_a_bad_scenario_gets_its_cause(http, body, cause):
    reply = http.post("/tooldrill/sessions", content=body)
    assert (reply.status_code, cause in reply.json()["detail"]) == (422, True), reply.text


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://page.example.test"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"host": "rebound.example.test:8787"},
        {"host": "localhost.example.test"},
    ],
    ids=str,
)
def test_a_web_page_cannot_use_it(http, headers):
    session = begin(http, {"say": "Hello"})
    own = f"/tooldrill/sessions/{session['id']}"
    routes = ["POST /tooldrill/sessions", "POST /v1/tooldrill/reset", "GET /tooldrill/verdict"]
    for route in [*routes, f"GET {own}/requests", f"DELETE {own}"]:
        assert http.request(*route.split(), headers=headers).status_code == 403
    assert http.delete(own, headers={"host": "localhost:1"}).status_code == 200


def test_the_names_that_a_container_goes_by():
    def allowed(origins):
        hosts = ["mock:8787", "mock.ci.svc.cluster.local", "10.0.0.5:1", "[::1]:1", "mock.ci.test"]
        return [origins.objection({"host": host}) is None for host in hosts]

    assert allowed(Origins("0.0.0.0")) == [True, True, True, True, False]
    assert allowed(Origins("127.0.0.1", ["mock.ci.test"])) == [False, False, True, True, True]


def test_a_probe_changes_no_sessions_verdict(http):
    session = begin(http, {"say": "Hello"})
    root = session["base_url"].removesuffix("/v1")
    for method, path in map(str.split, PROBES):
        assert http.request(method, root + path).status_code == 404
    http.post(f"{root}/v1/chat/completions", json=HI)
    assert len(http.get(f"/tooldrill/sessions/{session['id']}/requests").json()) == 1
    http.post(f"{root}/v1/images/generations", json={})
    assert spelt(end(http, session)["runs"][0]["findings"]) == ["protocol.unserved_endpoint"]


@pytest.mark.slow
@pytest.mark.parametrize("file", ["scenarios/weather/greeting.yaml", "cassettes"])
def test_a_probe_changes_no_verdict_of_the_server(file):
    for http in client_of(file):
        for method, path in map(str.split, PROBES):
            assert http.request(method, path).status_code == 404
        run = http.get("/tooldrill/verdict").json()["runs"][0]
        assert (run["status"], run["findings"]) == ("skipped", [])
        http.post("/v1/chat/completions", json=HI)
        (step,) = http.get("/tooldrill/verdict").json()["runs"][0]["timeline"]
        assert (step["request"], json.loads(step["raw"]["text"])) == (1, HI)


def test_a_session_that_lies_idle_is_freed(monkeypatch):
    now, sessions = 0, Sessions()
    monkeypatch.setattr(posted_runs, "_clock", mock.Mock(now=lambda: now))
    posted = posted_runs.PostedRuns(sessions, Settings())
    idle, asked, waiting = (posted.begin([{"say": "a"}]) for _ in range(3))
    sessions.by_id[asked].count = sessions.by_id[waiting].busy = 1
    for _ in range(2):
        now += posted_runs.IDLE_SECONDS * 0.6
        posted.free_idle()
    assert (list(sessions.by_id), idle in posted) == ([asked, waiting], False)
