"""The main job from end to end, with each library that tooldrill depends on.

`dev.py oldest` and `dev.py newest` run this beside other releases of them, so it needs no more than
an install gives. Every process writes in a Windows code page, which lacks the examples' letters.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import brotli
import httpx
import openai
import pytest
import vcr
import yaml

from support import ROOT, checks_in, example, serving, tiny_app, upstream

pytestmark = [pytest.mark.main_job, pytest.mark.slow]

MAP = ROOT / "scenarios/tokyo-map.yaml"
PROMPT = yaml.safe_load(MAP.read_bytes())["prompt"]
HI = {"model": "m", "messages": [{"role": "user", "content": "東京"}]}
FIRST_CALL_ONLY = "answer = Tiny.answer\nTiny.answer = lambda self, calls: answer(self, calls[:1])"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    (tmp_path / "hello.yaml").write_text("[{say: こんにちは}]", encoding="utf-8")
    return tmp_path


def run(module, *arguments, code=0):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, encoding="cp1252", errors="replace"
    )
    said = done.stdout + done.stderr
    assert (done.returncode, "UnicodeEncodeError" in said) == (code, False), said
    return said


def test_a_scenario():
    assert "1 passed" in run("tooldrill", "run", MAP, "--", *example("map"))


def test_an_audit_passes_a_correct_streamed_app(project):
    drills = [f"--drill={name}" for name in ("dispatch", "truncated_json", "stream_abort")]
    run("tooldrill", "audit", "--all-tools", "--json=r.json", *drills, "--", *example("weather"))
    counts = json.loads((project / "r.json").read_bytes())["counts"]
    assert counts["passed"] > 5


def test_an_audit_names_a_bug_in_each_report(project):
    options = ["--all-tools", "--drill=same_tool_twice", "--prompt=東京"]
    options += ["--json=r.json", "--junit=r.xml", "--html=r.html"]
    said = run("tooldrill", "audit", *options, "--", *tiny_app(FIRST_CALL_ONLY), code=1)
    check = "protocol.unanswered_call"
    assert check in said and r"\u6771\u4eac" in said
    assert checks_in("r.json") == {check}
    assert [e.get("type") for e in ElementTree.parse("r.xml").iter("failure")] == [check]
    assert "東京" in (project / "r.html").read_text(encoding="utf-8")


def test_fuzzing_shrinks_a_failure_to_a_scenario():
    app = "--", *tiny_app("Tiny.answer = lambda self, calls: None")
    options = "--all-tools", "--seed=1", "--prompt=東京", "--save=found.yaml"
    run("tooldrill", "fuzz", *options, *app, code=1)
    assert "protocol.unanswered_call" in run("tooldrill", "run", "found.yaml", *app, code=1)


def test_record_replay_and_the_commands_on_cassettes(project):
    app = "--", *example("map")
    with upstream.scripted(MAP) as url:
        run("tooldrill", "record", "東京.yaml", f"--upstream={url}", f"--prompt={PROMPT}", *app)
    assert "1 passed" in run("tooldrill", "run", "東京.yaml", *app)
    run("tooldrill", "lint", "東京.yaml", MAP)
    assert "geocoding" in run("tooldrill", "convert", "東京.yaml")
    text = (project / "東京.yaml").read_text(encoding="utf-8")
    (project / "other.yaml").write_text(text.replace("東京", "京都"), encoding="utf-8")
    assert r"\u90fd" in run("tooldrill", "diff", "東京.yaml", "other.yaml", code=1)


def test_a_cassette_that_vcrpy_wrote_with_a_packed_body():
    body = brotli.compress(json.dumps(upstream.completion("Hello")).encode())
    request = vcr.request.Request(
        "POST", "https://api.test/v1/chat/completions", json.dumps(HI), {}
    )
    response = {
        "status": {"code": 200, "message": "OK"},
        "headers": {"content-type": ["application/json"], "content-encoding": ["br"]},
        "body": {"string": body},
    }
    with vcr.use_cassette("theirs.yaml") as cassette:
        cassette.append(request, response)
    assert "Hello" in run("tooldrill", "convert", "theirs.yaml")


def test_pytest_plays_audits_records_and_replays(project):
    shutil.copy(ROOT / "examples/map_app.py", project)
    source = f"""
import map_app, pytest, tooldrill

def test_scenario(drill):
    drill.play({str(MAP)!r})
    drill.watch(map_app.geocoding)
    map_app.ask({PROMPT!r})

@tooldrill.audit(tools=[map_app.geocoding], drills=["two_rounds", "truncated_json"])
def test_audit(drill):
    map_app.ask("東京")

def test_cassette(drill):
    drill.cassette()
    map_app.ask({PROMPT!r})

def test_東京(drill):
    drill.play({{"say": "東京"}}, {{"say": "京都"}})
    map_app.ask("東京")
"""
    (project / "test_app.py").write_text(source, encoding="utf-8")
    with upstream.scripted(MAP) as url:
        run("pytest", "-k", "cassette", "--drill-record=missing", f"--drill-upstream={url}")
    said = run("pytest", "--drill-json=r.json", code=1)
    assert "Tests that used a drill: 1 failed, 4 passed" in said
    assert checks_in("r.json") == {"chain.step_not_reached"}


def test_serve_and_its_control_api(project):
    with serving(project / "hello.yaml") as url, httpx.Client(base_url=url[:-3]) as control:
        with openai.OpenAI(base_url=url, api_key="-") as client:
            chunks = client.chat.completions.create(**HI, stream=True)
            assert "".join(c.choices[0].delta.content or "" for c in chunks) == "こんにちは"
        assert control.post("/tooldrill/sessions", json={"steps": 3}).status_code == 422
        session = control.post("/tooldrill/sessions", json={"steps": [{"say": "Hi"}]}).json()
        assert control.post(f"{session['base_url']}/chat/completions", json=HI).is_success
        assert control.delete(f"/tooldrill/sessions/{session['id']}").json()["ok"]


def test_a_fixed_https_url():
    ask = f"openai.OpenAI(base_url='https://llm.test/v1').chat.completions.create(**{HI!a})"
    app = sys.executable, "-c", f"import openai; {ask}"
    assert "1 passed" in run("tooldrill", "run", "hello.yaml", "--intercept=llm.test", "--", *app)


@pytest.mark.parametrize("command", ["checks", "faults", "drills", "schema", "--help", "--version"])
def test_the_commands_that_only_print(command):
    assert run("tooldrill", command)


def test_at_a_terminal():
    reader, terminal = pytest.importorskip("pty").openpty()
    options = "--all-tools", "--drill=same_tool_twice", "--prompt=東京"
    command = [sys.executable, "-m", "tooldrill", "audit", *options, "--"]
    env, said = {**os.environ, "TERM": "xterm", "NO_COLOR": ""}, b""
    streams = {"stdout": terminal, "stderr": terminal}
    with subprocess.Popen([*command, *tiny_app(FIRST_CALL_ONLY)], env=env, **streams) as process:
        os.close(terminal)
        with open(reader, "rb", buffering=0) as screen, contextlib.suppress(OSError):
            while more := screen.read(4096):
                said += more
    assert process.returncode == 1
    assert b"\x1b[" in said and b"protocol.unanswered_call" in said and b"Traceback" not in said
