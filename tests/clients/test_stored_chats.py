"""Frameworks that keep a chat in SQLite, killed in a turn and then resumed."""

import json

import pytest

from support import cli_process
from support.clients import APPS, python_of

pytestmark = pytest.mark.clients
LANGGRAPH = [python_of("langchain"), APPS / "stored_with_langgraph.py"]
AGENTS = [python_of("agents"), APPS / "stored_with_agents.py"]
CHAT = ["chats.db", "{session}", "{prompt}"]
KILL = {"call": "geocoding", "args": {"address": "Tokyo"}, "kill": "after_tool"}
GO_ON = [{"user": "Go on"}, {"say": "Done."}]


@pytest.mark.parametrize(
    ("command", "stubs", "expected"),
    [
        ([*LANGGRAPH, *CHAT], "--stub-tools", [("protocol.unanswered_call", "refusal")]),
        ([*LANGGRAPH, *CHAT, "--resume"], "--stub=get_map", [("dispatch.ran_twice", None)]),
        ([*AGENTS, *CHAT], "--stub-tools", []),
    ],
    ids=["langgraph", "langgraph_finishing_its_turn", "agents"],
)
def test_a_chat_that_is_killed_after_a_tool(tmp_path, command, stubs, expected):
    finishing = [{"say": "In Japan."}] if "--resume" in command else []
    scenario = {"prompt": "Where is Tokyo?", "steps": [KILL, *finishing, *GO_ON]}
    (tmp_path / "s.json").write_text(json.dumps(scenario))
    cli_process("run", "s.json", stubs, "--json=r.json", "--", *command, cwd=tmp_path)
    (run,) = json.loads((tmp_path / "r.json").read_bytes())["runs"]
    assert list(dict.fromkeys((f["check"], f["proof"]) for f in run["findings"])) == expected
