"""Anthropic's clients, with thinking on, each in a small app that has no line for tooldrill."""

import json
import sys

import pytest

from support import cli_process, clients

pytestmark = pytest.mark.clients
FRAMEWORKS = clients.python_of("providers")
COMMANDS = {
    "anthropic": [sys.executable, clients.APPS / "with_anthropic.py"],
    "node": ["node", clients.APPS / "with_node_anthropic.mjs"],
    "langchain": [FRAMEWORKS, clients.APPS / "with_langchain_anthropic.py"],
    "pydantic_ai": [FRAMEWORKS, clients.APPS / "with_pydantic_ai_anthropic.py"],
}


@pytest.mark.parametrize("flags", [[], ["--stream"]], ids=["plain", "streamed"])
@pytest.mark.parametrize("client", COMMANDS)
def test_the_one_map_scenario_drives_each_client(client, flags, tmp_path):
    report, command = tmp_path / "report.json", [*COMMANDS[client], "{prompt}", *flags]
    done = cli_process("run", "scenarios/tokyo-map.yaml", "--json", report, "--", *command)
    assert done.returncode == 0, done.stdout + done.stderr
    (run,) = json.loads(report.read_bytes())["runs"]
    assert [(s["dialect"], s["stream"]) for s in run["timeline"]] == [
        ("anthropic", bool(flags))
    ] * 3
    assert "https://maps.example/?q=35.681236,139.767125" in run["outcome"]["output"]
    assert run["findings"] == []
