"""`serve`, `run` and the fixture give one app the same replies, and the same verdict."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import findings_of, found_in, serving, slow, spelt, tiny, tiny_app
from support.inprocess import cli
from tooldrill.mockserver import scenario
from tooldrill.mockserver.http.server import Server
from tooldrill.mockserver.session import Session
from tooldrill.mockserver.sources.script.player import Player

SCRIPT = """
- calls: [{call: lookup, args: {city: Oslo}}, {call: lookup, args: {city: Rome}}]
- say: Done
"""
# Each changes the tiny app, and gives what it must print and what must be found.
APPS = {
    "correct": ("", "Done", []),
    "all_in_prose": (
        """
def answer(self, calls):
    self.messages[-1] = {"role": "assistant", "content": "I am using a tool."}
    self.messages.append({"role": "user", "content": 'Result: {"a": 1}'})
Tiny.answer = answer
""",
        "Done",
        ["dispatch.result_in_prompt?"],
    ),
    "first_call_only": (
        "both = Tiny.answer; Tiny.answer = lambda self, calls: both(self, calls[:1])",
        "",
        ["protocol.unanswered_call"],
    ),
    "no_cap": ("Tiny.cap = 10**6", "", ["terminate.no_cap"]),
}


def in_process(changes):
    """Runs the changed app here. Gives what it would print."""
    scope = {**vars(tiny), "Tiny": type("Tiny", (tiny.Tiny,), {})}
    exec(changes, scope)
    try:
        return scope["Tiny"]().ask("Hi")
    except tiny.GaveUp:
        return ""


@pytest.mark.parametrize("name", [name if name == "correct" else slow(name) for name in APPS])
def test_all_three_agree(name, tmp_path, monkeypatch):
    changes, answer, findings = APPS[name]
    path, report = tmp_path / "s.yaml", tmp_path / "r.json"
    endless = "[{call: lookup, args: {city: Oslo}, repeat: forever}]"
    path.write_text(endless if name == "no_cap" else SCRIPT)

    said = []
    assert findings_of(lambda: said.append(in_process(changes)), path) == findings

    cli("run", path, "--json", report, "--", *tiny_app(changes))
    assert found_in(report) == findings
    said.append(json.loads(report.read_bytes())["runs"][0]["outcome"]["output"].strip())

    with serving(path) as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        said.append(in_process(changes))
        with tiny.OPENER.open(url.replace("/v1", "/tooldrill/verdict")) as reply:
            assert spelt(json.load(reply)["runs"][0]["findings"]) == findings
    assert said == [answer] * 3


def test_one_server_holds_many_sessions():
    def saying(text):
        return Session(Player([scenario.build([{"say": text}])]))

    def ask(url, **headers):
        body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hi"}]})
        request = tiny.urllib.request.Request(f"{url}/chat/completions", body.encode(), headers)
        with tiny.OPENER.open(request) as reply:
            return json.load(reply)["choices"][0]["message"]["content"]

    server = Server()
    server.sessions.default = saying("default")
    server.sessions.by_id["a"] = saying("named")
    with server.port_for(saying("one")) as one, server.port_for(saying("two")) as two:
        named = server.base_url.replace("/v1", "/sessions/a/v1")
        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(ask, [server.base_url, one, two, named] * 5))
        assert answers == ["default", "one", "two", "named"] * 5
        assert ask(server.base_url, **{"x-tooldrill-session": "a"}) == "named"
    assert server.sessions.by_port == {}
    server.close()
