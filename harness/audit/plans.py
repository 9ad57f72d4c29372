"""What some drills need beyond a script."""

from __future__ import annotations

from dataclasses import replace

from tooldrill.harness.judge import cache_losses
from tooldrill.mockserver import facts
from tooldrill.mockserver.faults import CannotApply
from tooldrill.mockserver.scenario import FaultSpec

from . import clocks
from .builder import ScriptBuilder
from .source import Plan

NO_SIDE_REQUEST = "in a short chat, the app sent no request without tools"
_NEW = facts.NewEachRound("The model does not repeat itself.")
_CACHE = facts.WatchesCache("The prompts are compared as a provider's cache would.")


def with_new_rounds(plan: Plan, builder: ScriptBuilder) -> Plan:
    return replace(plan, new_round=builder.round, facts=[_NEW])


def with_handoffs_back(plan: Plan, builder: ScriptBuilder) -> Plan:
    """Have each other agent in the cycle hand off whenever it asks."""
    trip = builder.tool_set.round_trip()
    others = {agent: tool for agent, tool in trip.items() if agent is not builder.tool_set}
    steps = {agent.names: builder.at(agent).handing_off(tool) for agent, tool in others.items()}
    return replace(plan, hands_back=steps)


def never_satisfied(plan: Plan, builder: ScriptBuilder) -> Plan:
    if (route := builder.profile.endless_route) is None:
        raise CannotApply("the app was not seen to send an answer back to be improved")
    answers = {**route.answers, **plan.route.answers}
    return replace(plan, route=replace(plan.route, answers=answers), insists=True, facts=[_NEW])


def with_side_fault(name: str, plan: Plan, builder: ScriptBuilder) -> Plan:
    if not builder.profile.has_side_requests:
        raise CannotApply(NO_SIDE_REQUEST)
    return replace(plan, side_fault=FaultSpec(name))


def may_be_declined(plan: Plan, builder: ScriptBuilder) -> Plan:
    return replace(plan, may_be_declined=True)


def watching_cache(plan: Plan, builder: ScriptBuilder) -> Plan:
    return replace(plan, facts=[*plan.facts, _CACHE])


def as_a_later_run(plan: Plan, builder: ScriptBuilder) -> Plan:
    """Start the app afresh, and late enough that a clock in its prompt has moved on."""
    cached = list(filter(cache_losses.is_cached, builder.tool_set.control.exchanges))
    if not cached:
        raise CannotApply("the prompt is too short to be cached, or lacks `cache_control`")
    return replace(watching_cache(plan, builder), not_before=clocks.moved_on_at(cached), cold=True)
