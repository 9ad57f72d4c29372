"""Real clients, each in a small app that has no line for tooldrill."""

import json
import subprocess
import sysconfig

import pytest

from support import ROOT, checks_in, cli_process, clients
from tooldrill.harness.targets import exits

pytestmark = pytest.mark.clients
MAP = "https://maps.example/?q=35.681236,139.767125"
SPIED = """
import runpy, site, sys
site.addsitedir({ours!r})  # tooldrill, behind the client's own packages
sys.path.insert(0, {apps!r})
sys.argv[1:] = ["map"]
import places, tooldrill
with tooldrill.Drill() as drill:
    {decorator}
    drill.play({scenario!r})
    drill.watch(wrap(places.geocoding))
    drill.stub(wrap(places.get_map), returns="stubbed")
    runpy.run_path({app!r})
"""


def play(scenario, command, tmp_path):
    done = cli_process("run", scenario, "--json", tmp_path / "report.json", "--", *command)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads((tmp_path / "report.json").read_bytes())["runs"][0]


@pytest.mark.parametrize("flags", [[], ["--stream"]], ids=["plain", "streamed"])
@pytest.mark.parametrize("client", clients.CLIENTS)
def test_the_one_map_scenario_drives_each_client(client, flags, tmp_path):
    run = play("scenarios/tokyo-map.yaml", [*clients.command(client), *flags], tmp_path)
    assert [step["stream"] for step in run["timeline"]] == [bool(flags)] * 3
    assert MAP in run["outcome"]["output"]
    warnings = {finding["check"] for finding in run["findings"]}
    assert warnings == ({"dispatch.result_in_prompt"} if client == "smolagents" else set())


@pytest.mark.parametrize("dialect", ["react", "functions"])
def test_langchains_classic_agents(dialect, tmp_path):
    command = [*clients.command("langchain", "langchain_classic"), dialect]
    run = play("scenarios/react/wrong-tool.yaml", command, tmp_path)
    assert [step["dialect"] for step in run["timeline"]] == [dialect] * 3
    assert "not a valid tool" in run["timeline"][1]["sent"][-1]["text"]
    assert run["outcome"]["output"].strip() == "Sunny in Tokyo, 18 °C."


@pytest.mark.parametrize(
    ("client", "app", "warnings"),
    [("agents", "agents", {"dispatch.result_order"}), ("langchain", "langgraph", set())],
)
def test_the_triage_on_a_framework(client, app, warnings, tmp_path):
    command = [clients.python_of(client), clients.APPS / f"triage_with_{app}.py"]
    play("scenarios/triage", command, tmp_path)
    drills = ["every_tool", "handoff_beside_call", "second_turn", "turn_after_bad_call"]
    options = [*(f"--drill={name}" for name in drills), "--json", tmp_path / "audit.json"]
    done = cli_process("audit", "--all-tools", *options, "--", *command)
    report = json.loads((tmp_path / "audit.json").read_bytes())
    assert (done.returncode, report["untested_tools"]) == (0, []), done.stdout + done.stderr
    played = {run["name"] for run in report["runs"] if not run["skipped"]}
    assert {"handoff_beside_call", "second_turn via transfer_to_tech"} <= played
    assert checks_in(tmp_path / "audit.json", "warning") == warnings


def test_langchain_on_azure(tmp_path):
    run = play(
        "scenarios/tokyo-map.yaml", clients.command("langchain", "langchain_azure"), tmp_path
    )
    assert run["timeline"][0]["endpoint"] == "POST /openai/deployments/maps/chat/completions"


@pytest.mark.parametrize(
    ("client", "decorator"),
    [
        ("langchain", "from langchain_core.tools import tool as wrap"),
        ("agents", "from agents import function_tool as wrap"),
        ("smolagents", "from smolagents import tool as wrap"),
        ("pydantic_ai", "from pydantic_ai import Tool as wrap"),
        (
            "llama_index",
            "from llama_index.core.tools import FunctionTool as T; wrap = T.from_defaults",
        ),
    ],
)
def test_the_spy_takes_hold_through_a_frameworks_tool(client, decorator, tmp_path):
    script = SPIED.format(
        decorator=decorator,
        ours=sysconfig.get_path("purelib"),
        apps=str(clients.APPS),
        app=str(clients.command(client)[1]),
        scenario=str(ROOT / "scenarios" / "tokyo-map.yaml"),
    )
    command = [clients.python_of(client), "-c", script]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "地図はこちら: stubbed" in done.stdout


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("JSON.parse('{')", "crashed"),
        ("await Promise.resolve().then(() => null.x)", "crashed"),
        ("class GaveUp extends Error {}; throw new GaveUp('two\\nlines')", "gave_up"),
    ],
)
def test_how_a_node_app_ended(code, kind):
    done = subprocess.run(
        ["node", "--input-type=module", "-e", code], capture_output=True, text=True
    )
    assert exits.of_exit(done.returncode, "", done.stderr).kind == kind
