"""The Agents SDK on the newer parts of the Responses API."""

import subprocess
import sysconfig

import pytest

from support import clients

pytestmark = pytest.mark.clients
APP = f"""
import site
site.addsitedir({sysconfig.get_path("purelib")!r})  # tooldrill, behind the client's own packages
import agents, openai, tooldrill
from agents import Agent, ModelSettings, Runner, function_tool, tool_namespace

agents.set_tracing_disabled(True)

def look(city: str) -> str:
    return f"Rain in {{city}}"

def answers(tools, session=lambda: None, **options):
    with tooldrill.Drill() as drill:
        drill.play({{"call": "look", "args": {{"city": "Oslo"}}}}, {{"say": "Wet"}})
        agents.set_default_openai_client(openai.AsyncOpenAI(), use_for_tracing=False)
        agent = Agent(name="a", model="gpt-5.6", tools=tools, **options)
        assert Runner.run_sync(agent, "Weather?", session=session()).final_output == "Wet"
    assert [call.result for call in drill.calls] == ["Rain in Oslo"]
    assert drill.runs[0].findings == []

answers([function_tool(look)], model_settings=ModelSettings(store=False))
answers(tool_namespace(name="sky", description="Weather", tools=[function_tool(look)]))
answers([function_tool(look, defer_loading=True), agents.ToolSearchTool()])
answers([function_tool(look)], agents.OpenAIConversationsSession)

try:
    with tooldrill.Drill() as drill:
        drill.play({{"say": "Wet"}})
        with openai.OpenAI().responses.connect():
            pass
except tooldrill.DrillFailed as failure:
    print(*[f"{{finding.check}}: {{finding.message}}" for finding in failure.findings], sep="\\n")
"""


def test_stateless_namespaced_deferred_and_stored_loops_pass_and_a_websocket_is_told(tmp_path):
    command = [clients.python_of("agents"), "-c", APP]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    (told,) = done.stdout.splitlines()
    assert told.startswith(
        "protocol.unserved_endpoint: The app uses the Responses API in WebSocket"
    )
