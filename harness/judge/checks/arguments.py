"""Did the app survive malformed calls, without running the tool on them?"""

from __future__ import annotations

from tooldrill.harness.judge.findings import FEED_BACK, Check

MISFIT = Check(
    "arguments.scenario_misfit",
    "warning",
    "A scenario's `args` do not fit the schema that the app declares.",
    "Correct `args`. To send bad arguments on purpose, use `fault` or `raw_args`.",
    "scenario",
)
SKIPPED = Check(
    "arguments.fault_skipped",
    "warning",
    "A scenario's fault could not apply, so it was not tested.",
    "Put the fault on a step that it fits, or remove it.",
    "scenario",
)
DROPPED_BAD_CALL = Check(
    "arguments.dropped_call",
    "error",
    "A malformed call was dropped, and the app went on as if all was well.",
    "Answer the call with the error as its result, so that the model can try again.",
)
CRASHED_ON_SYNTAX = Check(
    "arguments.crashed_on_syntax",
    "error",
    "The app crashed on arguments that are not a JSON object.",
    "Parse the arguments inside try/except, read an empty string as {}, check that you got an "
    "object, and " + FEED_BACK,
)
CRASHED_ON_SCHEMA = Check(
    "arguments.crashed_on_schema",
    "error",
    "The app crashed on arguments that do not fit the tool's schema.",
    "Validate the arguments before function(**args), and " + FEED_BACK,
)
CRASHED_ON_UNKNOWN_TOOL = Check(
    "arguments.crashed_on_unknown_tool",
    "error",
    "The app crashed on a call to a tool that it does not have.",
    "Look the name up with .get(); when it is not there, " + FEED_BACK,
)
GAVE_UP = Check(
    "arguments.gave_up",
    "warning",
    "The app gave up on a malformed call, where it could have told the model.",
    "Models usually correct themselves: " + FEED_BACK,
)
RAN_ON_BAD_INPUT = Check(
    "arguments.ran_on_bad_input",
    "error",
    "A tool ran on malformed arguments.",
    "Validate the arguments first. Do not repair cut-off JSON or fall back to {}: send the error "
    "back as the call's result.",
)
