"""The audit, the spy, fuzzing and cassettes, with apps on Anthropic's official SDK."""

import json
import os
from unittest import mock

import pytest
from hypothesis import given, settings

import tooldrill
from support import claude, slow, spelt, tiny_app, upstream
from support.inprocess import cli, run_pytest
from tooldrill import strategies
from tooldrill.harness.judge.verdict import all_checks
from tooldrill.mockserver import dialects
from tooldrill.mockserver.model import Incoming
from tooldrill.mockserver.sources.upstreams import Upstreams

KEY = "sk-ant-api03-" + "madeUp7" * 9
SCENARIO = """
- calls:
  - {call: lookup, args: {city: Oslo}, returns: {city: Oslo}}
  - {call: lookup, args: {city: Rome}, returns: {city: Rome}}
- say: Cold, and warm.
"""
# The tiny app, with its requests and replies put in Anthropic's terms.
COMMAND = """
class Tiny(Tiny):
    def complete(self):
        self.messages = [m for m in self.messages if m["content"]]
        tools = [{"name": "lookup", "input_schema": CITY}]
        os.environ["OPENAI_BASE_URL"] = os.environ["ANTHROPIC_BASE_URL"]
        turns = [{"role": m["role"], "content": m["content"]} for m in self.messages]
        body = {"model": "m", "max_tokens": 99, "messages": turns, "tools": tools}
        for _ in range(3):
            try:
                reply = post(body, "/v1/messages")
            except urllib.error.HTTPError as error:
                if error.code == 400:
                    break
                continue
            self.whole = reply["stop_reason"] == "tool_use"
            calls = [block for block in reply["content"] if block["type"] == "tool_use"]
            return {**reply, "tool_calls": calls}
        raise GaveUp("the API failed")

    def answer(self, calls):
        self.messages.append({"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": call["id"], "content": json.dumps(
                self.run(call["name"], json.dumps(call["input"])) if self.whole else "cut off"
            )} for call in calls[:MOST]
        ]})
"""


def audit(app):
    source = f"""
import tooldrill
from support import claude

@tooldrill.audit(tools=[claude.lookup])
def test_it(drill):
    drill.converse(lambda: claude.{app}().ask)
"""
    return {run["name"].partition("[")[2][:-1]: run for run in run_pytest(source).runs}


def errors(runs):
    return {c for run in runs.values() for c in spelt(run["findings"]) if not c.endswith("?")}


@pytest.mark.parametrize("app", [*map(slow, ["Loop", "Searching", "Runner", "StreamedRunner"])])
def test_a_correct_loop_passes_its_audit(app):
    runs = audit(app)
    assert {name: run["findings"] for name, run in runs.items() if run["findings"]} == {}
    for name in ("parallel_calls", "cut_off", "one_bad_call", "tool_raises", "overloaded"):
        assert runs[name]["status"] == "passed"
    assert "always an object" in runs["not_an_object"]["skipped"]
    for name in ("pause_turn", "server_tool_use", "redacted_thinking"):
        assert runs[name]["status"] == ("passed" if app == "Searching" else "skipped")


@pytest.mark.parametrize(
    ("app", "check"),
    [
        slow("FirstOnly", "protocol.unanswered_call"),
        slow("TextFirst", "protocol.text_before_results"),
        slow("RunnerFirstOnly", "protocol.unanswered_call"),
        slow("RunnerTextFirst", "protocol.text_before_results"),
    ],
)
def test_a_bug_fails_under_its_check_and_no_other(app, check):
    runs = audit(app)
    assert errors(runs) == {check}
    finding = next(f for run in runs.values() for f in run["findings"] if f["check"] == check)
    assert "`tool_result`" in finding["hint"]


def test_the_spy_sees_a_call_run_that_was_cut_off_and_the_hint_is_in_anthropics_terms():
    class Trusting(claude.Loop):
        def result(self, call, whole):
            value = json.dumps(claude.lookup(call.input.get("city", "")))
            return {"type": "tool_result", "tool_use_id": call.id, "content": value}

    with pytest.raises(tooldrill.DrillFailed), (drill := tooldrill.Drill()):
        drill.play({"call": "lookup", "args": {"city": "Oslo"}, "fault": "cut_off"}, {"say": "."})
        drill.watch(claude.lookup)
        Trusting().ask()
    (finding,) = drill.runs[0].findings
    assert finding.check == "arguments.ran_on_bad_input" and "`stop_reason`" in finding.hint


def test_each_hint_is_for_a_check():
    assert set(dialects.DIALECTS["anthropic"].hints) <= set(all_checks())


@settings(max_examples=5)
@given(strategies.conversations([claude.TOOL], faults=()))
def test_strategies_take_its_tools(scenario):
    assert all("city" in call.args for step in scenario.steps for call in step.calls)


@pytest.mark.parametrize(("most", "code"), [slow(None, 0), slow(1, 1)])
def test_fuzzing(most, code, tmp_path):
    command = tiny_app(f"MOST = {most}{COMMAND}")
    done = cli("fuzz", "--all-tools", "--seed=1", "--examples=12", "--", *command, cwd=tmp_path)
    assert done.returncode == code, done.stdout + done.stderr
    assert ("protocol.unanswered_call" in done.stdout) == bool(code)


@pytest.mark.parametrize("loop", [claude.Thinking, claude.Searching, claude.StreamedRunner])
def test_a_session_is_recorded_replayed_linted_and_converted(loop, tmp_path):
    def ask(question="What is the weather?", **how):
        with tooldrill.Drill() as drill:
            drill.cassette(tape, **how)
            return loop().ask(question)

    tape, real = tmp_path / "tape.yaml", tmp_path / "real.yaml"
    real.write_text(SCENARIO)
    with upstream.scripted(real) as url, mock.patch.dict(os.environ, ANTHROPIC_API_KEY=KEY):
        flags = ["--drill-record=all", f"--drill-upstream=anthropic={url}"]
        source = f"""
from support import claude
def test_it(drill):
    drill.cassette({str(tape)!r})
    claude.{loop.__name__}().ask()
"""
        assert run_pytest(source, *flags).ret == 0
    assert KEY not in tape.read_text()
    assert ask() == "Cold, and warm."
    with pytest.raises(tooldrill.DrillFailed, match="replay.miss"):
        ask("Something else?")
    assert cli("lint", "--warnings-fail", tape).returncode == 0

    (converted := tmp_path / "converted.yaml").write_text(cli("convert", tape).stdout)
    with tooldrill.Drill() as drill:
        drill.play(converted)
        assert loop().ask() == "Cold, and warm."
    assert [call.name for call in drill.calls] == ["lookup"] * 2

    tape.write_text(tape.read_text().replace('"tool_use_id": "toolu', '"tool_use_id": "x', 1))
    assert "protocol.orphan_result" in cli("lint", tape).stdout


@pytest.mark.parametrize("path", ["/v1/messages", "/messages"])
@pytest.mark.parametrize("given", [None, "https://claude.test/", "https://claude.test/v1"])
def test_where_a_request_is_recorded_from(path, given):
    upstreams = Upstreams([f"anthropic={given}"] if given else [], lambda name: "")
    host = "claude.test" if given else "api.anthropic.com"
    assert upstreams.route(Incoming("POST", path)).url == f"https://{host}/v1/messages"
