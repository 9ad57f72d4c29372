"""The support service and the help desk: as they are, and with bugs planted in them."""

import json
import shlex
import sys

import pytest

from support import ROOT, checks_in
from support.inprocess import cli, run_pytest

pytestmark = pytest.mark.slow
EXAMPLES = ROOT / "examples"

# By name: the app, what its code has, what it gets in its place, and the one error.
BUGS = {
    "arguments_parsed_outside_the_try": (
        "support",
        "        try:\n            args = ",
        "        json.loads(arguments)\n        try:\n            args = ",
        "arguments.crashed_on_syntax",
    ),
    "only_the_first_call_answered": (
        "support",
        "for call in calls]\n            # A round",
        "for call in calls[:1]]\n            # A round",
        "protocol.unanswered_call",
    ),
    "calls_left_unanswered_at_the_cap": (
        "support",
        '        raise GaveUp(f"no answer after',
        '        del self.messages[-len(calls) :]\n        raise GaveUp(f"no answer after',
        "protocol.unanswered_call",
    ),
    "one_history_for_all": (
        "support",
        "self.messages: list[Any] = []",
        'self.messages = globals().setdefault("HISTORY", [])',
        "chain.mixed_history",
    ),
    "no_cap": ("support", "for _ in range(MAX_ROUNDS):", "while True:", "terminate.no_cap"),
    "fragments_not_joined": (
        "support",
        'function["arguments"] += part',
        'function["arguments"] = part',
        "chain.call_altered",
    ),
    "a_hand_off_drops_the_other_results": (
        "triage",
        "            self.messages += [",
        "            results = [r for r in results if 'now_with' in r['content']] or results\n"
        "            self.messages += [",
        "protocol.unanswered_call",
    ),
    "a_specialist_has_no_cap": (
        "triage",
        "for _ in range(MAX_ROUNDS):",
        "for _ in (n for n in range(999) if n < MAX_ROUNDS or self.agent is AGENTS['tech']):",
        "terminate.no_cap",
    ),
    "a_specialist_trusts_its_arguments": (
        "triage",
        "        try:\n            result = self.run(",
        "        agent is AGENTS['billing'] and json.loads(call['function']['arguments'])\n"
        "        try:\n            result = self.run(",
        "arguments.crashed_on_syntax",
    ),
    "the_next_turn_keeps_results_without_their_calls": (
        "triage",
        '        self.messages.append({"role": "user"',
        '        self.messages = [m for m in self.messages if "tool_calls" not in m]\n'
        '        self.messages.append({"role": "user"',
        "protocol.orphan_result",
    ),
    "a_specialists_tool_runs_twice": (
        "triage",
        "        return TypeAdapter(tool)",
        "        tool is book_visit and TypeAdapter(tool).validate_json(arguments, strict=True)\n"
        "        return TypeAdapter(tool)",
        "dispatch.ran_twice",
    ),
}


def plant(folder, name):
    app, old, new, check = BUGS[name]
    source = (EXAMPLES / f"{app}_app.py").read_text(encoding="utf-8")
    assert source.count(old) == 1
    (folder / f"{app}_app.py").write_text(source.replace(old, new), encoding="utf-8")
    return app, check


def run_own_tests(app, code, folder, monkeypatch, *options):
    """The example's own tests, with the app taken from `code`."""
    monkeypatch.syspath_prepend(code)
    (folder / "scenarios").symlink_to(ROOT / "scenarios")
    source = (EXAMPLES / "tests" / f"test_{app}.py").read_text(encoding="utf-8")
    try:
        return run_pytest(source, *options, folder=folder)
    finally:
        sys.modules.pop(f"{app}_app", None)


@pytest.mark.parametrize("app", ["support", "triage"])
def test_an_example_passes_with_every_tool_reached(app, tmp_path, monkeypatch):
    result = run_own_tests(app, EXAMPLES, tmp_path, monkeypatch, "-Werror")
    assert result.ret == 0 and result.parseoutcomes()["passed"] > 40, result.stdout.str()
    assert [run["name"] for run in result.runs if run["findings"]] == []
    assert json.loads((tmp_path / "report.json").read_bytes())["untested_tools"] == []


@pytest.mark.parametrize("name", BUGS)
def test_a_planted_bug_gets_its_own_error(name, tmp_path, monkeypatch):
    app, check = plant(tmp_path, name)
    result = run_own_tests(app, tmp_path, tmp_path, monkeypatch, "-k", "test_audit")
    assert checks_in(tmp_path / "report.json") == {check}, result.stdout.str()[-6000:]


def audit_service(code, report, *options):
    start = [sys.executable, "-m", "uvicorn", "--app-dir", str(code), "support_app:app"]
    ask = [sys.executable, "-S", EXAMPLES / "support_client.py", "{port}", "{session}", "{prompt}"]
    service = f"--service={shlex.join(start)} --port {{port}}"
    return cli("audit", "--all-tools", f"--json={report}", service, *options, "--", *ask)


def test_the_service_passes_its_audit(tmp_path):
    done = audit_service(EXAMPLES, tmp_path / "r.json")
    report = json.loads((tmp_path / "r.json").read_bytes())
    assert (done.returncode, report["untested_tools"]) == (0, []), done.stdout + done.stderr
    passed = {run["name"] for run in report["runs"] if not run["skipped"]}
    assert {"second_turn", "two_users", "turn_after_cap"} <= passed
    assert not checks_in(tmp_path / "r.json", "warning")


@pytest.mark.parametrize(
    ("name", "drill"),
    [
        ("arguments_parsed_outside_the_try", "cut_off"),
        ("calls_left_unanswered_at_the_cap", "turn_after_cap"),
        ("one_history_for_all", "two_users"),
    ],
)
def test_a_planted_bug_fails_the_service(name, drill, tmp_path):
    _, check = plant(tmp_path, name)
    done = audit_service(tmp_path, tmp_path / "r.json", "--drill=single_call", f"--drill={drill}")
    assert checks_in(tmp_path / "r.json") == {check}, done.stdout + done.stderr
