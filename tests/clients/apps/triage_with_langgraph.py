"""The help desk of examples/triage_app.py, as a LangGraph graph."""

import sys
from pathlib import Path

from langchain_core.messages import SystemMessage, ToolMessage
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

sys.path.append(str(Path(__file__).parents[3] / "examples"))
from triage_app import AGENTS


class State(MessagesState):
    agent: str


def handoff(name):
    def transfer():
        return f"Now with {name}.", name

    return StructuredTool.from_function(
        transfer,
        name=f"transfer_to_{name}",
        description=f"Hand the customer to {name}.",
        response_format="content_and_artifact",
    )


TOOLS = {name: [*plan.tools, *map(handoff, plan.handoffs)] for name, plan in AGENTS.items()}
model = ChatOpenAI(model="gpt-4o")


def ask(state):
    agent = state.get("agent", "triage")
    system = SystemMessage(AGENTS[agent].instructions)
    reply = model.bind_tools(TOOLS[agent]).invoke([system, *state["messages"]])
    return {"agent": agent, "messages": [reply]}


def run_tools(state):
    results = ToolNode(TOOLS[state["agent"]], handle_tool_errors=True).invoke(state)["messages"]
    # ToolNode passes over calls whose arguments are not JSON, but each needs a result.
    for call in state["messages"][-1].invalid_tool_calls:
        results.append(
            ToolMessage("Error: the arguments are not valid JSON.", tool_call_id=call["id"])
        )
    agent = next((result.artifact for result in results if result.artifact), state["agent"])
    return {"agent": agent, "messages": results}


def next_node(state):
    reply = state["messages"][-1]
    return "run_tools" if reply.tool_calls or reply.invalid_tool_calls else END


graph = StateGraph(State).add_node(ask).add_node(run_tools)
graph.add_edge(START, "ask").add_conditional_edges("ask", next_node).add_edge("run_tools", "ask")
desk = graph.compile(InMemorySaver())
config = {"configurable": {"thread_id": "1"}, "recursion_limit": 20}
for line in filter(str.strip, sys.stdin):
    print(desk.invoke({"messages": [("user", line.strip())]}, config)["messages"][-1].text)
