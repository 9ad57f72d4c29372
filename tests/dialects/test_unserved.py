"""A request to an API that tooldrill does not serve is named as such."""

import json

import httpx2
import pytest

import tooldrill
from support import upstream
from support.inprocess import cli
from tooldrill.mockserver.dialects import unserved
from tooldrill.mockserver.model import Incoming

BODY = {"model": "m", "messages": []}
VERTEX = "/v1/projects/p/locations/global/publishers/anthropic/models/claude-opus-5"
POSTED = {
    "/model/us.anthropic.claude-opus-5-v1:0/converse": "Bedrock's Converse API",
    "/model/arn:aws:bedrock:x:1:inference-profile%2Fa/converse-stream": "Bedrock's Converse API",
    "/model/m/invoke-with-response-stream": "Bedrock's InvokeModel API",
    f"{VERTEX}:rawPredict": "Vertex AI's rawPredict API",
    f"{VERTEX}:streamRawPredict": "Vertex AI's rawPredict API",
    "/v1beta/interactions": "Gemini's Interactions API",
    "/api/chat": "Ollama's own API",
    "/v1/api/generate": "Ollama's own API",
}


def root(drill):
    return drill.base_url.removesuffix("/v1")


@pytest.mark.parametrize(("path", "title"), POSTED.items())
def test_a_drill_names_the_api(path, title):
    with pytest.raises(tooldrill.DrillFailed, match=title), tooldrill.Drill() as drill:
        drill.play({"say": "Done"})
        assert title in httpx2.post(root(drill) + path, json=BODY).json()["error"]["message"]


def test_a_drill_names_websocket_mode():
    with pytest.raises(tooldrill.DrillFailed, match="WebSocket mode"), tooldrill.Drill() as drill:
        drill.play({"say": "Done"})
        upgrade = {"connection": "Upgrade", "upgrade": "websocket"}
        assert httpx2.get(f"{drill.base_url}/responses", headers=upgrade).status_code == 400


def test_a_route_of_the_scenario_still_answers_it(drill):
    drill.play({"say": "Done"}, routes={"POST /api/generate": {"response": "A title"}})
    assert httpx2.post(f"{root(drill)}/api/generate", json=BODY).json() == {"response": "A title"}
    hello = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    httpx2.post(f"{drill.base_url}/chat/completions", json=hello)


@pytest.mark.parametrize(
    "incoming",
    [
        Incoming("POST", "/api/chat", b'{"text": "Hi"}'),
        Incoming("GET", "/api/tags"),
        Incoming("GET", "/v1/responses"),
        Incoming("POST", "/crm/interactions", b"{}"),
    ],
)
def test_other_requests_are_not_taken_for_one(incoming):
    assert unserved.api_of(incoming) is None


def linted(tmp_path, *urls):
    asked = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    response = {"status": 200, "body": json.dumps(upstream.completion("Hello"))}
    exchanges = [
        {"request": {"url": url, "body": json.dumps(asked)}, "response": response} for url in urls
    ]
    (tmp_path / "tape.json").write_text(json.dumps({"interactions": exchanges}))
    cli("lint", tmp_path / "tape.json", "--json", tmp_path / "report.json")
    return json.loads((tmp_path / "report.json").read_text())["runs"][0]


def test_lint_names_the_api_of_a_cassette_that_it_cannot_check(tmp_path):
    run = linted(tmp_path, "https://bedrock.test/model/m/converse")
    assert "requests to Bedrock's Converse API" in run["skipped"]


def test_lint_warns_when_it_could_check_only_a_part(tmp_path):
    run = linted(tmp_path, "https://a.test/v1/chat/completions", "http://b.test/api/chat")
    [finding] = run["findings"]
    assert finding["severity"] == "warning" and "Ollama's own API" in finding["message"]
