"""Each example passes, and each classic flaw is named, in pytest and on the command line."""

import sys

import pytest

from support import ROOT, example, found_in, slow, spelt
from support.inprocess import cli, run_pytest

APPS = ["map", "playlist", "weather", "mail", "react"]
ANSWERING = 'messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})'
ECHOING = 'messages.append({"role": "assistant", "content": text or None, "tool_calls": calls})'
# By name: the app, its scenario, the check (with ? for a warning), and the edits that make it so.
FLAWS = {
    "single_shot": (
        "map",
        "tokyo-map.yaml",
        "chain.tool_not_offered",
        {"functions=FUNCTIONS": '**({} if messages[1:] else {"functions": FUNCTIONS})'},
    ),
    "stops_at_text": (
        "map",
        "map/text-with-call.yaml",
        "dispatch.stopped_at_text",
        {"if message.function_call is None:": "if message.content:"},
    ),
    "no_cap": (
        "map",
        "map/never-stops.yaml",
        "terminate.no_cap",
        {"for _ in range(MAX_ROUNDS):": "while True:"},
    ),
    "unguarded_json": (
        "map",
        "map/truncated-json.yaml",
        "arguments.crashed_on_syntax",
        {"except json.JSONDecodeError as": "except MemoryError as"},
    ),
    "throws_on_unknown_name": (
        "map",
        "map/unknown-tool.yaml",
        "arguments.gave_up?",
        {'return {"error": f"unknown function {name}"}': "raise ValueError(name)"},
    ),
    "unguarded_kwargs": (
        "playlist",
        "playlist/extra-key.yaml",
        "arguments.crashed_on_schema",
        {
            "        inspect.signature(function).bind(**args)\n": "",
            "if not all(isinstance(value, str) for value in args.values()):": "if False:",
            "except Exception as": "except ConnectionError as",
        },
    ),
    "first_call_only": (
        "weather",
        "weather/two-cities.yaml",
        "protocol.unanswered_call",
        {"zip(calls, results, strict=True)": "zip(calls[:1], results)"},
    ),
    "function_role": (
        "weather",
        "weather/one-city.yaml",
        "dispatch.unpaired_result?",
        {
            ECHOING: "pass",
            '"tool", "tool_call_id": call["id"]': '"function", "name": "get_weather"',
        },
    ),
    "result_in_system_prompt": (
        "weather",
        "weather/one-city.yaml",
        "dispatch.result_in_prompt?",
        {
            ECHOING: "pass",
            ANSWERING: 'messages.insert(0, {"role": "system", "content": f"Use {result}"})',
        },
    ),
}
TESTS = """
import io, runpy, sys
import pytest, yaml

@pytest.mark.parametrize("app, scenario", {cases!r})
def test_app(drill, monkeypatch, app, scenario):
    with open(scenario, encoding="utf-8") as file:
        script = yaml.load(file, yaml.BaseLoader)
    turns = [script["prompt"], *(step["user"] for step in script["steps"] if "user" in step)]
    monkeypatch.setattr(sys, "stdin", io.StringIO(script.get("stdin", "\\n".join(turns))))
    monkeypatch.setattr(sys, "argv", [app, script["prompt"]])
    drill.play(scenario)
    runpy.run_path(app, run_name="__main__")
"""


@pytest.fixture(autouse=True)
def _playlist_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PLAYLIST_FOLDER", str(tmp_path))


def flawed(name, folder):
    app, scenario, _, edits = FLAWS[name]
    source = (ROOT / "examples" / f"{app}_app.py").read_text(encoding="utf-8")
    for old, new in edits.items():
        assert source.count(old) == 1
        source = source.replace(old, new)
    (folder / f"{name}.py").write_text(source, encoding="utf-8")
    return str(folder / f"{name}.py"), str(ROOT / "scenarios" / scenario)


def in_pytest(cases):
    result = run_pytest(TESTS.format(cases=cases))
    return result, [spelt(run["findings"]) for run in result.runs]


@pytest.mark.parametrize("app", [app if app == "react" else slow(app) for app in APPS])
def test_a_correct_app_passes_on_the_command_line(app, tmp_path):
    done = cli("run", f"scenarios/{app}", "--json", tmp_path / "r.json", "--", *example(app))
    assert done.returncode == 0, done.stdout
    assert found_in(tmp_path / "r.json") == []


def test_correct_apps_pass_in_pytest():
    cases = [
        (str(ROOT / "examples" / f"{app}_app.py"), str(path))
        for app in APPS
        for path in sorted((ROOT / "scenarios" / app).iterdir())
    ]
    result, findings = in_pytest(cases)
    # At its cap the map app raises, which a test that is no audit has to expect.
    result.assert_outcomes(passed=len(cases) - 1, failed=1)
    result.stdout.fnmatch_lines(["E * GaveUp: no answer after 10 rounds"])
    assert list(filter(None, findings)) == [["test.failed"]]


@pytest.mark.parametrize("name", [n if n == "unguarded_json" else slow(n) for n in FLAWS])
def test_a_flaw_is_named_on_the_command_line(name, tmp_path):
    app, scenario = flawed(name, tmp_path)
    report, check = tmp_path / "r.json", FLAWS[name][2]
    done = cli("run", scenario, "--json", report, "--", sys.executable, app, "{prompt}")
    assert found_in(report) == [check]
    assert done.returncode == (0 if check.endswith("?") else 1)


def test_flaws_are_named_in_pytest(tmp_path):
    result, findings = in_pytest([flawed(name, tmp_path) for name in FLAWS])
    expected = {name: [flaw[2]] for name, flaw in FLAWS.items()}
    expected["throws_on_unknown_name"].insert(0, "test.failed")  # it does not expect the exception
    assert dict(zip(FLAWS, findings, strict=True)) == expected
    result.assert_outcomes(failed=7, passed=2)
    output = result.stdout.str()
    assert (
        "harness/" not in output
        and "mockserver/" not in output
        and "site-packages" not in output.partition("FAILURES")[2]
    )
    result.stdout.fnmatch_lines(
        [
            "?.?s   1  user   What is the weather in Tokyo and in Paris?",
            "?.?s > 2  tool   get_weather -> *",
            "error protocol.unanswered_call at request 2",
            "  Fix: A reply may hold several calls.*",
            "Repeat: pytest *",
        ]
    )
