"""Agents that resemble each other are each drilled, or listed as not tested."""

import pytest

from support.agents import Agent, FirstCallOnly, audited, chosen, invoice, search

SHARED = "You are one of several agents in the support system of ACME. Hand over when you must. "
DRILLS = ["single_call", "parallel_calls"]


def routed(**agents):
    def app(drill):
        team = chosen("Pick a team.", "Where is my invoice?", team={"enum": list(agents)})["team"]
        agents[team]().ask()

    return app


def test_an_agent_with_some_of_the_first_ones_tools_is_drilled_after_a_hand_off():
    class Desk(Agent):
        def __init__(self):
            def to_billing():
                self.become(SHARED + "You bill.", invoice)
                return "handed over"

            super().__init__(invoice, to_billing, role=SHARED + "You triage.")

        def answer(self, calls):
            super().answer(calls[:1] if len(self.tools) == 1 else calls)

    done = audited(lambda drill: Desk().ask(), drills=DRILLS)
    assert done.verdicts["parallel_calls"] == ""
    assert done.verdicts["parallel_calls via to_billing"] == "protocol.unanswered_call"


@pytest.mark.parametrize("role", ["You bill.", "You help."], ids=["own prompt", "same prompt"])
def test_so_is_one_behind_a_router(role):
    app = routed(
        general=lambda: Agent(search, invoice, role=SHARED + "You help."),
        billing=lambda: FirstCallOnly(invoice, role=SHARED + role),
    )
    done = audited(app, drills=DRILLS)
    assert done.verdicts["parallel_calls via billing"] == "protocol.unanswered_call"


@pytest.mark.parametrize(
    ("tool", "reason"),
    [(search, "it has the tools of another"), (invoice, "none of its tools was chosen")],
)
def test_one_that_is_not_drilled_is_listed(tool, reason):
    app = routed(
        general=lambda: Agent(search, role=SHARED + "You help."),
        billing=lambda: Agent(tool, role=SHARED + "You bill."),
    )
    (gap,) = audited(app, tools=["search"], drills=DRILLS[:1]).report["not_tested"]
    assert gap.startswith(
        f"The agent that offers {tool.__name__} and is told 'You bill.': {reason}"
    )


def test_an_agent_whose_prompt_lists_its_tools_and_counts_its_rounds_is_one_agent():
    class Narrowing(Agent):
        def options(self):
            tools = [search] if len(self.messages) > 1 else [search, invoice]
            names = ", ".join(tool.__name__ for tool in tools)
            self.become(f"{SHARED}Round {len(self.messages)}. Use: {names}", *tools)
            return super().options()

    done = audited(lambda drill: Narrowing().ask(), tools=["search"], drills=DRILLS[:1])
    assert done.verdicts == {"single_call": ""} and done.report["not_tested"] == []


def test_an_agent_that_loses_its_instructions_is_not_listed_as_another():
    class Forgetful(Agent):
        def options(self):
            options = super().options()
            return options | {"messages": self.messages} if self.messages[1:] else options

    done = audited(lambda drill: Forgetful(search).ask(), tools=["search"], drills=DRILLS[:1])
    assert done.causes == ["chain.instructions_lost?"] and done.report["not_tested"] == []
