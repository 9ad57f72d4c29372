"""Gemini's clients, each in a small app that has no line for tooldrill."""

import json
import sys

import pytest

from support import cli_process, clients

pytestmark = pytest.mark.clients
FRAMEWORKS = clients.python_of("providers")
COMMANDS = {
    "google_genai": [sys.executable, clients.APPS / "with_google_genai.py"],
    "node": ["node", clients.APPS / "with_node_google_genai.mjs"],
    "langchain": [FRAMEWORKS, clients.APPS / "with_langchain_gemini.py"],
    "pydantic_ai": [FRAMEWORKS, clients.APPS / "with_pydantic_ai_gemini.py"],
}


@pytest.mark.parametrize("flags", [[], ["--stream"]], ids=["plain", "streamed"])
@pytest.mark.parametrize("client", COMMANDS)
def test_the_map_scenario(client, flags, tmp_path):
    report, command = tmp_path / "report.json", [*COMMANDS[client], "{prompt}", *flags]
    done = cli_process("run", "scenarios/tokyo-map.yaml", "--json", report, "--", *command)
    assert done.returncode == 0, done.stdout + done.stderr
    (run,) = json.loads(report.read_bytes())["runs"]
    assert [(s["dialect"], s["stream"]) for s in run["timeline"]] == [("gemini", bool(flags))] * 3
    assert "地図はこちら: https://maps.example/?q=35.681236,139.767125" in run["outcome"]["output"]
    assert run["findings"] == []
