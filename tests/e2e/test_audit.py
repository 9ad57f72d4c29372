"""`tooldrill audit` and `tooldrill fuzz`."""

import json
import shlex
import sys

import pytest
import yaml

from support import checks_in, cli_process, example, slow, tiny_app
from support.inprocess import cli
from tooldrill.harness.reports import terminal

# A tutorial's loop, with no SDK so that it starts at once. It logs each run of a tool.
APP = """
import json, os, sys, urllib.request

def tool(name, key):
    parameters = {"type": "object", "properties": {key: {"type": "string"}}, "required": [key]}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}

def search(query):
    print("search", query, file=open("ran", "a"))
    return query

def wipe(disk):
    print("wipe", file=open("ran", "a"))

messages = [{"role": "user", "content": os.environ["TOOLDRILL_PROMPT"]}]
for _ in range(4):
    tools = [tool("search", "query"), tool("wipe", "disk")]
    body = {"model": "m", "messages": messages, "tools": tools}
    if "--force" in sys.argv:
        body["tool_choice"] = {"type": "function", "function": {"name": "wipe"}}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    reply = json.load(urllib.request.urlopen(url, json.dumps(body).encode()))
    message = reply["choices"][0]["message"]
    if not message.get("tool_calls"):
        break
    messages.append(message)
    for call in message["tool_calls"]:
        function = {"search": search, "wipe": wipe}[call["function"]["name"]]
        result = function(**json.loads(call["function"]["arguments"]))
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
print("The end.")
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "app.py").write_text(APP)

    def run(*arguments, flags=(), by=cli):
        command = sys.executable, "-S", "app.py", *flags
        return by(*arguments, "--json=r.json", "--", *command, cwd=tmp_path)

    return run


@pytest.mark.parametrize(
    ("arguments", "flags", "said"),
    [
        ([], [], "The app has:\n  search\n  wipe\n"),
        (["--tool=serch"], [], "Did you mean 'search'?"),
        (["--tool=search"], ["--force"], "forces a call to wipe, which was not chosen"),
    ],
)
def test_no_tool_is_called_unless_it_was_chosen(run, tmp_path, arguments, flags, said):
    done = run("audit", *arguments, flags=flags)
    assert (done.returncode, (tmp_path / "ran").exists()) == (2, False)
    assert said in done.stderr


@pytest.mark.slow
def test_the_scorecard_has_one_entry_per_cause_and_a_command_that_repeats_it(run, tmp_path):
    done = run("audit", "--tool=search", "--jobs=2", "--save=saved")
    report = json.loads((tmp_path / "r.json").read_bytes())
    assert done.returncode == 1
    assert "wipe" not in (tmp_path / "ran").read_text()
    assert sorted(cause["check"] for cause in report["causes"] if cause["severity"] == "error") == [
        "arguments.crashed_on_schema",
        "arguments.crashed_on_syntax",
        "arguments.crashed_on_unknown_tool",
    ]
    status = {each["name"]: (each["status"], each["skipped"]) for each in report["runs"]}
    assert status["long_chain"] == ("passed", None)  # within the app's cap
    assert status["stream_cut"] == ("skipped", "the request is not streamed")
    repeat = next(line for line in done.stdout.splitlines() if "Repeat: " in line)
    _, program, *arguments = shlex.split(repeat)
    again = cli(*arguments, cwd=tmp_path)
    assert program == "tooldrill"
    assert "\n1 failed\n" in again.stdout
    assert run("run", "saved/unknown_tool.yaml").returncode == 1
    assert checks_in(tmp_path / "r.json") == {"arguments.crashed_on_unknown_tool"}


def test_a_file_supplies_arguments_and_chooses_no_tool(run, tmp_path):
    (tmp_path / "s.yaml").write_text("[{call: search, args: {query: real words}}, {say: x}]")
    assert run("audit", "--from=s.yaml").returncode == 2
    assert not (tmp_path / "ran").exists()
    assert run("audit", "--from=s.yaml", "--tool=search", "--drill=two_rounds").returncode == 0
    assert set((tmp_path / "ran").read_text().splitlines()) == {"search real words"}


@pytest.mark.slow
def test_fuzz_shrinks_a_failure_that_run_repeats(run, tmp_path):
    saved = []
    for name in ("a.yaml", "b.yaml"):
        # Each in a new process, with a hash seed of its own.
        done = run("fuzz", "--tool=search", "--seed=3", f"--save={name}", by=cli_process)
        assert done.returncode == 1
        saved.append((tmp_path / name).read_bytes())
    found = checks_in(tmp_path / "r.json")
    assert saved[0] == saved[1]
    assert len(yaml.safe_load(saved[0])["steps"]) == 2
    assert run("run", "a.yaml").returncode == 1
    assert checks_in(tmp_path / "r.json") == found


@pytest.mark.parametrize("app", [tiny_app(), slow(example("weather"))], ids=["tiny", "weather"])
def test_fuzz_passes_a_correct_app(app):
    done = cli("fuzz", "--all-tools", "--seed=1", "--examples=3", "--", *app)
    assert (done.returncode, "3 passed" in done.stdout.splitlines()) == (0, True)


def test_a_log_shows_progress_and_each_cause_as_it_is_found(run, monkeypatch):
    monkeypatch.setattr(terminal, "_FIRST_SECONDS", 0)
    done = run("audit", "--tool=search", "--drill=long_arguments", "--drill=unknown_tool")
    lines = done.stderr.splitlines()
    assert lines[0] == "Learning how the app uses its tools..."
    (found,) = [line for line in lines if line.startswith("Found")]
    assert found == "Found error arguments.crashed_on_unknown_tool at app.py:28, in unknown_tool"


def test_the_drills_of_other_providers_are_counted_and_not_listed(run, tmp_path):
    drills = ["--drill=single_call", "--drill=pause_turn", "--drill=stream_cut"]
    shown = run("audit", "--tool=search", *drills).stdout
    assert "  the request is not streamed (stream_cut)\n" in shown
    assert "  1 drill for APIs that the app does not use\n" in shown
    assert "pause_turn" not in shown
    assert "pause_turn" in (tmp_path / "r.json").read_text()
