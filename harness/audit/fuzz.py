"""Random conversations, and making a failing one as small as it can be."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import hypothesis

from tooldrill.mockserver.dialects import FAULTS
from tooldrill.mockserver.scenario import Scenario, Step

from .calls import Choice
from .strategies import conversations_with
from .tool_sets import ToolSet

_ROUNDS = 6


def generate(tool_set: ToolSet, choice: Choice, seed: int, count: int) -> list[Scenario]:
    """Generate up to `count` different scenarios. The same seed gives the same ones."""
    found: list[Scenario] = []
    rounds = min(_ROUNDS, tool_set.cap or _ROUNDS)

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=count * 2,
        database=None,
        deadline=None,
        derandomize=False,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(conversations_with(tool_set.request, choice, tool_set.looping, rounds, None))
    def collect(scenario: Scenario) -> None:
        if scenario not in found:
            found.append(scenario)

    collect()
    return found[:count]


def shrink(scenario: Scenario, fails: Callable[[Scenario], bool]) -> Scenario:
    """Shrink a failing scenario. Each try starts a process, so this removes whole steps."""
    tried: list[Scenario] = []
    while True:
        for smaller in _smaller(scenario):
            if smaller not in tried:
                tried.append(smaller)
                if fails(smaller):
                    scenario = smaller
                    break
        else:
            return scenario


def _smaller(scenario: Scenario) -> Iterator[Scenario]:
    *steps, answer = scenario.steps
    for index, step in enumerate(steps):
        before, after = steps[:index], steps[index + 1 :]
        options = [[step], before + after, *([*before, each, *after] for each in _simpler(step))]
        for option in options:
            if option != steps:
                yield replace(scenario, steps=(*option, answer))


def _simpler(step: Step) -> Iterator[Step]:
    if step.fault:
        yield replace(step, fault=None)
    for index in range(len(step.calls)) if len(step.calls) > 1 else ():
        if len(step.calls) > 2 or not step.fault or FAULTS[step.fault.name].needs_calls < 2:
            yield replace(step, calls=step.calls[:index] + step.calls[index + 1 :])
