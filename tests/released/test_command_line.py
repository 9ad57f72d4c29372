"""The commands, flags, settings, ids and report of each release are all still there."""

import json
import re
import sys

import httpx2
import pytest

from support import ROOT, cli_process, released, serving
from support.inprocess import cli

SURFACE = released.surface()
SCENARIO = ROOT / "scenarios" / "tokyo-map.yaml"
OPERANDS = {
    **dict.fromkeys(["audit", "fuzz"], ["--", "app"]),
    **dict.fromkeys(["serve", "lint"], ["a", "b"]),
    "run": ["a", "b", "--", "app"],
    "record": ["a", "--", "app"],
    "convert": ["a"],
    "diff": ["a", "b"],
}
SETTINGS = """
[tool.tooldrill]
allow = ["dispatch.result_in_prompt", "recover", "terminate.no_cap@endless_calls", "*@quota"]
warnings_fail = false
timeout = 60
max_requests = 100
rules_off = ["empty_tools"]
redact = ['ACME-.+']
ignore = ['20..']
gives_up_with = [3, "BudgetError"]
provider = "deepseek"
loose = ["system", "descriptions", "extra_tools"]
intercept = ["gateway.example.test"]
base_url_variables = ["LLM_URL"]
leave_providers = ["perplexity"]
"""


@pytest.mark.parametrize("command", SURFACE["commands"])
def test_a_command_takes_its_flags(command):
    flags = [flag.split() for flag in SURFACE["commands"][command]]
    assert command in cli("--help").stdout.split()
    assert {flag[0] for flag in flags} <= set(re.findall(r"--[\w-]+", cli(command, "-h").stdout))
    # One unknown flag keeps the command from running, and the complaint names all that is left.
    for left_out in ("--port", "--service"):  # each rules out the other
        kept = [flag for flag in flags if flag[0] != left_out]
        given = [word for name, *value in kept for word in (name, *("1" for _ in value))]
        done = cli(command, *given, "--no-such-flag", *OPERANDS.get(command, []))
        assert done.returncode == 2
        assert done.stderr.endswith("unrecognized arguments: --no-such-flag\n")


def test_the_version_as_a_module_and_as_a_script():
    assert re.fullmatch(r"tooldrill \d+\.\d+\S*\n", cli("--version").stdout)
    assert cli_process("--version").stdout == cli("--version").stdout


@pytest.mark.parametrize("name", ["checks", "faults", "drills"])
def test_a_catalogue_keeps_its_ids_and_keys(name, tmp_path):
    rows, keys = released.printed(name, "--json"), SURFACE[name]["keys"]
    assert [row for row in rows if not set(keys) <= set(row)] == []
    assert set(SURFACE[name]["ids"]) <= {row[keys[0]] for row in rows}
    cli(name, "--json", tmp_path / "rows.json")
    assert json.loads((tmp_path / "rows.json").read_bytes()) == rows


def test_the_families_of_drills():
    families = {row["family"] for row in released.printed("drills", "--json")}
    assert set(SURFACE["drill_families"]) <= families


@pytest.mark.parametrize(
    ("flag", "ids"),
    [
        ("--rule-off", SURFACE["rules"]),
        ("--allow", [*SURFACE["checks"]["ids"], *SURFACE["check_families"]]),
    ],
    ids=["rules", "checks"],
)
def test_each_id_can_still_be_named(flag, ids):
    ids = [name for name in ids if name not in ("test", "test.failed")]  # pytest's own verdict
    done = cli("lint", SCENARIO, *(f"{flag}={name}" for name in ids))
    assert done.returncode == 0, done.stderr
    assert cli("lint", SCENARIO, f"{flag}=no_such_id").returncode == 2


def test_settings(tmp_path):
    (tmp_path / "pyproject.toml").write_text(SETTINGS)
    assert cli("lint", SCENARIO, cwd=tmp_path).returncode == 0
    (tmp_path / "pyproject.toml").write_text(f"{SETTINGS}no_such_key = 1")
    assert cli("lint", SCENARIO, cwd=tmp_path).returncode == 2


def test_the_schema_keeps_the_keys_of_a_scenario():
    schema, keys = released.printed("schema"), SURFACE["scenario_keys"]
    paths = released.key_paths(schema)
    described = {path.rpartition("properties.")[2] for path in paths}
    assert set(keys["top"]) <= set(schema["properties"])
    assert {*keys["step"], *keys["fault"], *keys["matcher"], *keys["usage"]} <= described


@pytest.mark.parametrize("release", released.RELEASES)
def test_the_json_report_replaces_an_old_one_and_keeps_its_keys_and_types(tmp_path, release):
    old = json.loads(text := (released.FOLDER / "reports" / f"{release}.json").read_bytes())
    (tmp_path / "r.json").write_bytes(text)
    report = released.full_report(tmp_path)
    assert report != old
    assert released.typed_paths(old) - released.typed_paths(report) == set()
    assert report["version"] == 1
    assert set(SURFACE["report_keys"]) - released.key_paths(report) == set()
    assert {run["status"] for run in report["runs"]} == {"passed", "failed", "skipped"}


@pytest.mark.parametrize("name", SURFACE["providers"])
def test_a_provider_can_still_be_left_alone(name, tmp_path):
    (tmp_path / "pyproject.toml").write_text(f'[tool.tooldrill]\nleave_providers = ["{name}"]')
    assert cli("lint", SCENARIO, cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("name", SURFACE["compatible_servers"])
def test_a_compatible_server_can_still_be_named(name):
    assert cli("lint", SCENARIO, "--provider", name).returncode == 0


def test_the_prompt_comes_in_three_ways(tmp_path):
    (tmp_path / "s.yaml").write_text("{prompt: Hi, allow: chain, steps: [{say: Hello}]}")
    (tmp_path / "app.py").write_text(
        "import os, sys; print(sys.argv[1], os.environ['TOOLDRILL_PROMPT'], input())"
    )
    cli("run", "s.yaml", "--json=r.json", "--", sys.executable, "app.py", "{prompt}", cwd=tmp_path)
    (run,) = json.loads((tmp_path / "r.json").read_bytes())["runs"]
    assert run["outcome"]["output"].strip() == "Hi Hi Hi"


def test_the_routes_of_serve(tmp_path):
    (tmp_path / "s.yaml").write_text("[{say: Hello}]")
    chat = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    with serving(tmp_path / "s.yaml") as url, httpx2.Client(base_url=url[:-3]) as http:
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/v1", url)
        for path, body in [
            ("/v1/chat/completions", chat),
            ("/chat/completions", chat),
            ("/openai/deployments/m/chat/completions?api-version=2024-10-21", chat),
            ("/v1/responses", {"model": "m", "input": "Hi"}),
        ]:
            reply = http.post(path, json=body)
            assert (reply.status_code, "Hello" in reply.text) == (200, True), path
        reply = http.post("/v1/messages", json={**chat, "max_tokens": 9})
        assert reply.json()["content"][0]["text"] == "Hello"
        contents = {"contents": [{"role": "user", "parts": [{"text": "Hi"}]}]}
        assert "Hello" in http.post("/v1beta/models/m:generateContent", json=contents).text
        assert http.get("/tooldrill/health").status_code == 200

        made = http.post("/tooldrill/sessions", json={"steps": [{"say": "Mine"}]})
        session, path = made.json(), f"/tooldrill/sessions/{made.json()['id']}"
        assert (made.status_code, session["env"]["OPENAI_BASE_URL"]) == (201, session["base_url"])
        assert "Mine" in http.post(f"{session['base_url']}/chat/completions", json=chat).text
        header = {"x-tooldrill-session": session["id"]}
        assert "Mine" in http.post("/v1/chat/completions", json=chat, headers=header).text
        assert http.get(f"{path}/requests").json() == [chat, chat]
        report = http.delete(path).json()
        assert (report["ok"], "PASS" in report["text"]) == (True, True)

        assert http.get("/v1/models").json()["object"] == "list"
        assert http.get("/v1/models/gpt-4o").json()["id"] == "gpt-4o"
        for root in ("", "/v1"):
            assert http.post(f"{root}/tooldrill/reset").json()["ok"] is True
            assert http.get(f"{root}/tooldrill/verdict").json()["runs"][0]["status"] == "skipped"
            http.post("/v1/chat/completions", json=chat)
            assert http.get(f"{root}/tooldrill/verdict").json()["runs"][0]["status"] == "passed"
