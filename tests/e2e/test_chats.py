"""Commands with `{session}`: a process for each turn, and an app that is killed and resumed."""

import json
import signal
import sys

import pytest

import tooldrill
from support import ROOT, slow, spelt, tiny_app
from support.inprocess import cli
from tooldrill.mockserver import scenario
from tooldrill.mockserver.support.errors import UsageError

APP = ROOT / "tests" / "support" / "stored_chat.py"
COMMAND = ["--", sys.executable, APP, "{session}", "{prompt}"]
USER = (
    "import sys, urllib.parse as p, urllib.request as u\n"
    "print(u.urlopen('http://127.0.0.1:{port}/{session}/' + p.quote(sys.argv[1])).read().decode())"
)
SERVICE = [f"--service={sys.executable} {APP}", "--", sys.executable, "-c", USER, "{prompt}"]
CALL = {"call": "lookup", "args": {"city": "Paris"}}
GO_ON = [{"user": "Go on"}, {"say": "Done."}]


@pytest.fixture
def run(tmp_path):
    def run(steps, *arguments, **env):
        (tmp_path / "s.json").write_text(json.dumps({"prompt": "Weather?", "steps": steps}))
        done = cli("run", "s.json", "--json=r.json", *arguments, cwd=tmp_path, env=env)
        assert done.returncode != 2, done.stderr
        return json.loads((tmp_path / "r.json").read_bytes())["runs"][0]

    return run


def roles_in(folder):
    """Of each stored chat."""
    files = [file for file in folder.glob("*.json") if len(file.stem) == 16]
    return [[message["role"] for message in json.loads(file.read_text())] for file in files]


def test_each_turn_is_a_process_and_each_run_has_a_new_id(run, tmp_path):
    steps = [{**CALL, "runs": 1}, {"say": "Sunny."}, *GO_ON]
    for _ in range(2):
        found = run(steps, *COMMAND)
        assert (found["findings"], found["outcome"]["output"].split()) == ([], ["Sunny.", "Done."])
    chat = ["user", "assistant", "tool", "assistant", "user", "assistant"]
    assert roles_in(tmp_path) == [chat, chat]


@pytest.mark.parametrize(
    ("kill", "flags", "stored"),
    [
        ({"kill": "in_tool"}, [], ["assistant"]),
        ({"interrupt": "in_tool"}, [], ["assistant"]),
        ({"kill": "after_tool"}, [], ["assistant"]),
        ({"kill": "after_tool"}, ["--no-spy"], ["assistant", "tool"]),
        ({"kill": "mid_stream"}, [], []),
    ],
    ids=str,
)
def test_the_app_is_ended_at_the_named_point(run, tmp_path, kill, flags, stored):
    found = run([{**CALL, **kill}, *GO_ON], *flags, *COMMAND)
    (roles,) = roles_in(tmp_path)
    assert roles[: len(stored) + 2] == ["user", *stored, "user"]
    broken = stored == ["assistant"]
    assert spelt(found["findings"]) == ["protocol.unanswered_call"] * broken


def test_a_background_job_can_interrupt_its_app(run, tmp_path):
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        run([{**CALL, "interrupt": "in_tool"}, *GO_ON], *COMMAND)
    finally:
        signal.signal(signal.SIGINT, before)
    assert roles_in(tmp_path) == [["user", "assistant", "user"]]


@pytest.mark.parametrize("app", [COMMAND, slow(SERVICE)], ids=["command", "service"])
@pytest.mark.parametrize("key", ["kill", "interrupt"])
def test_an_app_that_repairs_its_history_passes(run, app, key):
    found = run([{**CALL, key: "in_tool"}, *GO_ON], *app, REPAIR="note", TOOL_SECONDS="30")
    assert (found["findings"], found["outcome"]["output"].strip()) == ([], "Done.")


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([{**CALL, "kill": "in_tool"}, {"say": "Done."}], "needs a `user` turn after it"),
        ([{"say": "Hi", "kill": "in_tool"}, *GO_ON], "needs a `call`"),
        ([{**CALL, "kill": "in_tools"}, *GO_ON], "Did you mean 'in_tool'"),
        ([{**CALL, "kill": "in_tool", "interrupt": "in_tool"}, *GO_ON], "not both"),
    ],
)
def test_a_kill_that_cannot_be_played_is_refused(steps, words):
    with pytest.raises(UsageError, match=words):
        scenario.build(steps)


def test_a_kill_survives_being_written(tmp_path):
    script = scenario.build([{**CALL, "interrupt": "after_tool"}, *GO_ON])
    (tmp_path / "s.yaml").write_text(scenario.dump(script))
    assert scenario.load(tmp_path / "s.yaml") == script


def test_nothing_is_killed_without_a_session(tmp_path):
    steps = [{**CALL, "kill": "in_tool"}, *GO_ON]
    (tmp_path / "s.json").write_text(json.dumps(steps))
    done = cli("run", "s.json", "--", sys.executable, APP, "mine", "{prompt}", cwd=tmp_path)
    assert (done.returncode, "{session}" in done.stderr) == (2, True)
    with pytest.raises(UsageError, match="only under `run`"), tooldrill.Drill() as drill:
        drill.play(*steps)


# Ctrl-C in the sub-agent's tool comes out of `research` too, and ends the program.
DELEGATES = """
import sys
from support.agents import Agent

def invoice(number):
    return {"invoice": number}

def research(topic):
    return Agent(invoice, role="You research.").ask(topic)

chat = Agent(research)
for line in sys.stdin:
    print(chat.ask(line), flush=True)
"""


@pytest.mark.slow
def test_a_chat_may_end_on_an_interrupt_also_in_a_sub_agent(tmp_path):
    (tmp_path / "app.py").write_text(DELEGATES)
    options = ["--all-tools", "--drill=turn_after_interrupt", "--json=r.json"]
    env = {"PYTHONPATH": str(ROOT / "tests")}
    cli("audit", *options, "--", sys.executable, "app.py", cwd=tmp_path, env=env)
    runs = json.loads((tmp_path / "r.json").read_bytes())["runs"]
    reason = "the app took no further message after its tool was interrupted"
    assert {run["name"]: (run["findings"], run["skipped"]) for run in runs} == {
        "turn_after_interrupt": ([], reason),
        "turn_after_interrupt via research": ([], reason),
    }


def test_base_url_is_filled_in_but_not_inside_the_prompt(tmp_path):
    (tmp_path / "s.json").write_text('{"prompt": "{base_url}", "steps": [{"say": "Hi"}]}')
    code = "import os, sys; print(sys.argv[1] == os.environ['OPENAI_BASE_URL'], sys.argv[2])"
    command = [sys.executable, "-c", code, "{base_url}", "{prompt}"]
    cli("run", "s.json", "--json=r.json", "--", *command, cwd=tmp_path)
    (found,) = json.loads((tmp_path / "r.json").read_bytes())["runs"]
    assert found["outcome"]["output"].strip() == "True {base_url}"


@pytest.mark.parametrize(
    ("said", "hinted"),
    [("Set GROQ_API_KEY first", True), ("GroqException: no API key", True), ("No luck", False)],
)
def test_an_app_that_lacks_a_key_is_told_of_provider(run, said, hinted):
    (finding,) = run([{"say": "Hi"}], "--", sys.executable, "-c", f"exit({said!r})")["findings"]
    assert ("--provider groq" in finding["message"]) == hinted


def test_the_hint_works_for_a_provider_with_no_rules_of_its_own(run):
    needs_key = "os.environ['XAI_API_KEY'] or sys.exit('no XAI_API_KEY')"
    app = tiny_app(f"{needs_key}\nos.environ['OPENAI_BASE_URL'] = os.environ['XAI_API_BASE']")
    (finding,) = run([{"say": "Hi"}], "--", *app)["findings"]
    assert "--provider xai" in finding["message"]
    assert run([{"say": "Hi"}], "--provider=xai", "--", *app)["findings"] == []


@pytest.fixture
def audit(tmp_path):
    def audit(*arguments, **env):
        done = cli("audit", "--all-tools", "--json=r.json", *arguments, cwd=tmp_path, env=env)
        runs = json.loads((tmp_path / "r.json").read_bytes())["runs"]
        return {run["name"]: run for run in runs}, done.stderr

    return audit


@pytest.mark.parametrize("app", [COMMAND, slow(SERVICE)], ids=["command", "service"])
@pytest.mark.parametrize(
    ("repair", "expected"),
    [
        ("", [("protocol.unanswered_call", "refusal")]),
        slow("note", []),
        slow("rerun", [("dispatch.ran_twice", None)]),
    ],
)
def test_the_audit_kills_and_resumes(audit, app, repair, expected):
    runs, _ = audit("--drill=killed_after_tool", *app, REPAIR=repair)
    (run,) = runs.values()
    assert run["status"] != "skipped"
    assert [(f["check"], f["proof"]) for f in run["findings"]] == expected


@pytest.mark.slow
def test_a_one_shot_program_gets_turns_and_users(audit):
    runs, notes = audit("--drill=second_turn", "--drill=two_users", *COMMAND)
    assert [run["status"] for run in runs.values()] == ["passed", "passed"]
    assert "{session}" not in notes


@pytest.mark.slow
def test_an_app_that_keeps_one_chat_gets_one_notice(audit):
    command = ["--", sys.executable, APP, "mine", "{prompt}"]
    runs, notes = audit("--drill=single_call", "--drill=two_rounds", *command)
    assert (notes.count("{session}"), [run["findings"] for run in runs.values()]) == (1, [[], []])
    refused = cli("audit", "--all-tools", "--drill=killed_in_tool", *command)
    assert (refused.returncode, "{session}" in refused.stderr) == (2, True)


@pytest.mark.slow
def test_an_app_that_ignores_its_session_is_not_killed(audit):
    command = ["--", "env", "UNUSED={session}", sys.executable, APP, "mine", "{prompt}"]
    runs, _ = audit("--drill=single_call", "--drill=killed_in_tool", *command)
    assert runs["killed_in_tool"]["status"] == "skipped"


@pytest.mark.parametrize("app", [COMMAND, slow(SERVICE)], ids=["command", "service"])
@pytest.mark.parametrize(
    ("repair", "status", "checks"),
    [
        slow("", "failed", ["protocol.unanswered_call"]),
        slow("note", "passed", []),
        slow("rerun", "skipped", []),
    ],
)
def test_a_stubbed_tool_never_runs_in_a_resumed_chat(tmp_path, app, repair, status, checks):
    flags = ["--stub=lookup", "--drill=killed_in_tool", "--json=r.json"]
    done = cli("audit", *flags, *app, cwd=tmp_path, env={"REPAIR": repair})
    (run,) = json.loads((tmp_path / "r.json").read_bytes())["runs"]
    assert (run["status"], spelt(run["findings"])) == (status, checks)
    assert ("runs a stored call to lookup" in done.stdout) == (status == "skipped")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "main",
    [
        "turn(*sys.argv[1:])",
        "threading.Thread(target=turn, args=sys.argv[1:]).start()",
        "sys.setprofile(None); turn(*sys.argv[1:])",
    ],
    ids=["plainly", "on_a_thread", "with_a_profiler_of_its_own"],
)
def test_a_scenario_stops_before_a_stored_call_gets_past_its_stub(tmp_path, main):
    code = APP.read_text().partition("if __name__")[0]
    (tmp_path / "app.py").write_text(f"import threading\n{code}{main}")
    steps = [{**CALL, "kill": "in_tool"}, *GO_ON]
    (tmp_path / "s.json").write_text(json.dumps({"prompt": "Weather?", "steps": steps}))
    command = ["--", sys.executable, "app.py", "{session}", "{prompt}"]
    done = cli("run", "s.json", "--stub=lookup", *command, cwd=tmp_path, env={"REPAIR": "rerun"})
    assert (done.returncode, "--tool lookup" in done.stderr) == (2, True)
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_an_app_that_keeps_one_chat_does_not_run_a_call_that_a_drill_left_open(tmp_path):
    flags = ["--stub=lookup", "--drill=tool_raises", "--drill=single_call", "--drill=two_rounds"]
    command = ["--", sys.executable, APP, "mine", "{prompt}"]
    done = cli("audit", *flags, *command, cwd=tmp_path, env={"REPAIR": "rerun"})
    assert "runs a stored call to lookup" in done.stdout
    assert not (tmp_path / "ran").exists()
