"""The help desk of examples/triage_app.py, on the Agents SDK."""

import sys
from pathlib import Path

from agents import Agent, Runner, function_tool

sys.path.append(str(Path(__file__).parents[3] / "examples"))
from triage_app import AGENTS


def build(name):
    plan = AGENTS[name]
    tools, handoffs = list(map(function_tool, plan.tools)), list(map(build, plan.handoffs))
    return Agent(
        name, instructions=plan.instructions, model="gpt-4o", tools=tools, handoffs=handoffs
    )


agent, history = build("triage"), []
for line in filter(str.strip, sys.stdin):
    result = Runner.run_sync(agent, [*history, {"role": "user", "content": line.strip()}])
    agent, history = result.last_agent, result.to_input_list()
    print(result.final_output)
