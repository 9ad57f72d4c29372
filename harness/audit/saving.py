"""A drill as a scenario file, which `run` plays without the audit."""

from __future__ import annotations

from collections.abc import Sequence

from tooldrill.mockserver.scenario.matcher import Matcher
from tooldrill.mockserver.scenario.script import Scenario, Step

from .calls import CallMaker, Choice
from .prompts import unvaried
from .questions import PLAIN_ANSWER
from .source import Plan
from .tool_sets import ToolSet


def as_scenario(plan: Plan, choice: Choice, sets: Sequence[ToolSet]) -> Scenario:
    """Write the hand-offs that lead to the plan's set of tools, and then each turn's script."""
    own_set = plan.tool_set
    assert own_set is not None
    by_names = {each.names: each for each in sets}
    steps: list[Step] = []
    callers: list[Scenario] = []  # agents that have the drilled one in a tool, or hand back to it
    first_offer = None
    for names, tool in plan.route.calls.items():
        first_offer = first_offer or Matcher(tools=tuple(sorted(names)))
        steps.append(Step(calls=(CallMaker(by_names[names].request, choice, [tool]).call(),)))
        if tool not in by_names[names].handoffs:
            callers.append(Scenario((*steps, Step(PLAIN_ANSWER)), when=first_offer))
            steps, first_offer = [], None
    for names, step in plan.hands_back.items():
        callers.append(Scenario((step,), when=Matcher(tools=tuple(sorted(names)))))
    for number, script in enumerate(plan.scripts):
        steps += [Step(user=unvaried(plan.turns[number].text))] * bool(number)
        # Few apps finish a turn in which they were killed, so its other steps are left out.
        end = next((at + 1 for at, step in enumerate(script) if step.kill), len(script))
        steps += script[:end]
    return Scenario(
        tuple(steps),
        plan.name,
        unvaried(plan.turns[0].text),
        otherwise=next(reversed(list(plan.route.answers.values())), PLAIN_ANSWER),
        answer_tool=choice.answer_tool or own_set.answer_tool,
        others=tuple(callers),
    )
