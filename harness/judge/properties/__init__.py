"""What must hold of a run.

A property is a function from the evidence to its findings. Each stands alone: none reads another's
findings, so their order does not matter.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from tooldrill.harness.judge.checks import protocol, replay
from tooldrill.harness.judge.evidence import Evidence
from tooldrill.harness.judge.findings import Finding

from . import (
    answers,
    bad_calls,
    caching,
    control_call,
    crashes,
    early_stops,
    failures,
    history,
    mcp_results,
    results,
    script,
    stopping,
    tool_runs,
)

Property = Callable[[Evidence], Iterable[Finding]]

PROPERTIES: tuple[Property, ...] = (
    protocol.requests_are_accepted,
    protocol.requests_reach_the_drill,
    replay.requests_match_the_cassette,
    answers.calls_are_answered_before_going_on,
    early_stops.calls_are_answered_before_ending,
    control_call.the_control_call_is_taken_up,
    control_call.the_model_gets_a_second_round,
    bad_calls.are_not_dropped,
    bad_calls.do_not_run,
    bad_calls.do_not_run_unwatched,
    caching.prompts_keep_their_beginning,
    crashes.the_app_does_not_crash,
    crashes.a_tools_exception_is_caught,
    crashes.a_good_run_ends_well,
    failures.are_retried_or_reported,
    failures.legal_replies_are_read,
    failures.retries_can_help,
    failures.retries_wait,
    failures.retries_keep_the_work,
    failures.retries_forget_the_broken_reply,
    history.calls_are_echoed,
    history.results_are_kept,
    history.text_is_kept,
    history.instructions_are_kept,
    history.nothing_is_stored_twice,
    history.users_are_kept_apart,
    mcp_results.every_block_arrives,
    mcp_results.an_image_arrives,
    mcp_results.an_errors_text_arrives,
    results.come_once,
    results.have_the_usual_form,
    results.are_as_the_scenario_says,
    results.belong_to_their_calls,
    results.of_stubs_are_not_reused,
    results.are_what_the_tool_returned,
    script.the_app_asks,
    script.is_followed,
    script.tools_are_offered,
    stopping.the_loop_has_a_bound,
    stopping.the_bound_is_reported,
    stopping.the_answer_ends_the_turn,
    stopping.the_model_may_answer,
    stopping.the_app_does_not_hang,
    tool_runs.are_as_many_as_the_scenario_says,
    tool_runs.happen,
    tool_runs.happen_once,
    tool_runs.are_not_repeated_after_a_crash,
    tool_runs.get_the_models_arguments,
)
