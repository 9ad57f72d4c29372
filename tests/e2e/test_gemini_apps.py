"""Audits, fuzzing and cassettes of loops on Google's own SDK."""

import sys

import pytest

from support import ROOT, cli_process, findings_of, found_in, needs, spelt, upstream
from support.inprocess import cli, run_pytest
from tooldrill import Drill, DrillFailed

pytest.importorskip("google.genai")

from support.gemini_loops import MODEL, OLDER_MODEL, ByHand, DropsSignatures
from support.tiny import GaveUp

AUDIT = """
import tooldrill
from support.gemini_loops import *

@tooldrill.audit(tools=[lookup])
def test_it(drill):
    drill.converse(lambda: {app}.ask)
"""
RECORD = """
from support.gemini_loops import *

def test_it(drill):
    drill.cassette({tape!r})
    {app}.ask()
"""
SCENARIO = """
prompt: What is the weather?
steps:
  - calls:
      - {call: lookup, args: {city: Oslo}, returns: {city: Oslo}}
      - {call: lookup, args: {city: Bergen}}
  - say: Cold in both.
"""
KEY = "AIza" + "Zx9qLm2" * 5
TESTS = str(ROOT / "tests")


def audit(app):
    runs = run_pytest(AUDIT.format(app=app)).runs
    return {run["name"].partition("[")[2][:-1]: run for run in runs}


def errors_in(runs):
    return {c for run in runs.values() for c in spelt(run["findings"]) if not c.endswith("?")}


@pytest.mark.slow
@pytest.mark.parametrize("app", ["ByHand(stream=True)", "ByHand(OLDER_MODEL)"])
def test_a_correct_loop_passes_the_audit_with_no_warning(app):
    runs = audit(app)
    assert [name for name, run in runs.items() if run["findings"]] == []
    for name in ("parallel_calls", "malformed_function_call", "tool_raises", "rate_limit"):
        assert runs[name]["status"] == "passed"
    assert "malformed_function_call" in runs["cut_off"]["skipped"]


@pytest.mark.slow
def test_automatic_function_calling_passes_the_audit():
    runs = audit("Automatic()")
    assert errors_in(runs) == set()
    assert runs["parallel_calls"]["status"] == runs["tool_raises"]["status"] == "passed"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("app", "check"),
    [
        ("FirstCallOnly()", "dispatch.unanswered_call"),
        ("DropsSignatures()", "protocol.missing_thought_signature"),
    ],
)
def test_a_bug_fails_under_its_check_and_no_other(app, check):
    runs = audit(app)
    assert errors_in(runs) == {check}
    finding = next(f for run in runs.values() for f in run["findings"] if f["check"] == check)
    assert "functionCall" in finding["hint"]


def test_the_audit_calls_a_tool_with_no_arguments(monkeypatch):
    monkeypatch.setattr("support.gemini_loops.CITY", {"type": "object"})
    (run,) = run_pytest(AUDIT.format(app="ByHand()"), "-k", "no_arguments").runs
    assert not run["skipped"] and len(run["timeline"]) == 2


def test_an_older_model_only_warns_of_a_dropped_signature():
    script = {"call": "lookup", "args": {"city": "Oslo"}}, {"say": "Cold."}
    found = findings_of(lambda: DropsSignatures(OLDER_MODEL).ask(), *script)
    assert found == ["protocol.thought_signature_dropped?"]


@pytest.mark.slow
@needs("hypothesis")
def test_fuzzing_passes_a_correct_loop_and_finds_a_bug(tmp_path):
    for app, found in (("ByHand", set()), ("FirstCallOnly", {"dispatch.unanswered_call"})):
        imports = "import google.genai\nfrom support.gemini_loops import *"  # so it starts warm
        (tmp_path / "app.py").write_text(f"{imports}\n{app}().ask()\n")
        options = "--all-tools", "--seed=1", "--examples=10", "--json=report.json"
        command = "--", sys.executable, "app.py"
        done = cli_process("fuzz", *options, *command, cwd=tmp_path, env={"PYTHONPATH": TESTS})
        assert done.returncode == bool(found), done.stdout + done.stderr
        assert {c for c in found_in(tmp_path / "report.json") if not c.endswith("?")} == found


def record(app, folder):
    """From a server of our own, which plays the scenario."""
    (folder / "upstream.yaml").write_text(SCENARIO)
    source = RECORD.format(app=app, tape=str(folder / "tape.yaml"))
    with upstream.scripted(folder / "upstream.yaml") as url:
        given = f"--drill-upstream=gemini={url.removesuffix('/v1')}"
        result = run_pytest(source, "--drill-record=all", given, env={"GOOGLE_API_KEY": KEY})
    result.assert_outcomes(passed=1)
    return folder / "tape.yaml"


@pytest.mark.parametrize(("model", "stream"), [(MODEL, True), (OLDER_MODEL, False)])
def test_a_recording_replays_lints_and_converts(model, stream, tmp_path):
    def app():
        assert ByHand(model, stream).ask() == "Cold in both."

    tape = record(f"ByHand({model!r}, {stream})", tmp_path)
    assert KEY not in tape.read_text(encoding="utf-8")
    with Drill() as drill:
        drill.cassette(tape)
        app()
    assert [call.result for call in drill.calls] == [{"city": "Oslo"}, {"city": "Bergen"}]
    assert drill.runs[0].findings == []
    with pytest.raises((DrillFailed, GaveUp), match="sunny"), Drill() as drill:
        drill.cassette(tape)
        ByHand(model, stream).ask("Is it sunny?")
    assert cli("lint", tape, "--json", tmp_path / "lint.json").returncode == 0
    assert found_in(tmp_path / "lint.json") == []
    (tmp_path / "converted.yaml").write_text(converted := cli("convert", tape).stdout)
    assert converted.count("returns:") == 2 and "output" not in converted
    assert findings_of(app, tmp_path / "converted.yaml") == []


def test_lint_finds_a_dropped_signature(tmp_path):
    tape = record("ByHand()", tmp_path)
    text = tape.read_text(encoding="utf-8")
    tape.write_text(text.replace('"thoughtSignature"', '"other"'), encoding="utf-8")
    cli("lint", tape, "--json", tmp_path / "lint.json")
    assert found_in(tmp_path / "lint.json") == ["protocol.missing_thought_signature?"]
