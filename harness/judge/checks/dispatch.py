"""Was each call answered once, under its own id, with its own result?"""

from __future__ import annotations

from dataclasses import replace

from tooldrill.harness.judge.findings import FEED_BACK, Check

UNANSWERED = Check(
    "dispatch.unanswered_call",
    "error",
    "A call was never answered.",
    "For every call in a reply: append the assistant message, run the tool, append its result "
    "under the call's id, and ask the model again. If the app waits for an approval, call "
    "drill.paused() in the test.",
)
# An audit cannot tell whether this is a bug or an approval, so it tests nothing and blames nobody.
NOT_TAKEN_UP = replace(UNANSWERED, blame="setup")
ANSWERED_TWICE = Check(
    "dispatch.answered_twice",
    "error",
    "One call has two results in the history.",
    "Clear the list of pending calls after each round, and append each result once.",
)
WRONG_RESULT = Check(
    "dispatch.wrong_result",
    "error",
    "A result is not the one that was expected.",
    "Check that the name maps to the right function, and that its return value is what is sent. "
    "If the result is right, change `returns` in the scenario.",
)
SWAPPED_RESULT = Check(
    "dispatch.swapped_result",
    "error",
    "A call was answered with another call's result.",
    "Keep results by call id, not by tool name or by the order in which they finish.",
)
UNPAIRED_RESULT = Check(
    "dispatch.unpaired_result",
    "warning",
    "A result was sent with no assistant call before it.",
    "Append the assistant message that holds the call, then a `tool` message with its id. The "
    "API accepts this form, but the model cannot see what it asked for.",
)
RESULT_IN_PROMPT = Check(
    "dispatch.result_in_prompt",
    "warning",
    "A result was put in a system or user message.",
    "Send it as a `tool` message after the assistant's call. The API accepts it in a prompt, but "
    "the model may call again, and it takes the tool's output for instructions.",
)
EMPTY_RESULT = Check(
    "dispatch.empty_result",
    "warning",
    "A result is empty.",
    'Send something that the model can read, such as "null" or "done".',
)
RESULT_ORDER = Check(
    "dispatch.result_order",
    "warning",
    "Results came in another order than their calls.",
    "Append results in the order of the calls: models are reported to mix them up otherwise.",
)
STOPPED_AT_TEXT = Check(
    "dispatch.stopped_at_text",
    "error",
    "The app stopped at a reply's text, though calls came with it.",
    "Look for calls first. A reply is the final answer only when it has none.",
)
DROPPED_ON_STOP = Check(
    "dispatch.dropped_on_stop",
    "error",
    'The app dropped calls whose reply finished with "stop".',
    'Branch on whether there are calls, not on finish_reason. OpenAI says "stop" when '
    "tool_choice names a tool, and some other providers always do. If the app only reads a "
    "forced call's arguments, name that tool with --answer-tool or answer_tool=.",
)
CRASHED = Check(
    "dispatch.crashed",
    "error",
    "The app crashed on a valid reply.",
    "Fix the line in the trace. If a tool raised, catch that and " + FEED_BACK,
)
TOOL_ERROR = Check(
    "dispatch.tool_error_escaped",
    "error",
    "A tool's exception ended the app.",
    "Catch what a tool raises, and " + FEED_BACK,
)
CRASHED_ON_RESULT = Check(
    "dispatch.crashed_on_result",
    "error",
    "The app crashed on what a tool returned.",
    "Turn any result into text, for example with json.dumps(result, default=str).",
)
MCP_BLOCK_LOST = Check(
    "dispatch.mcp_block_lost",
    "error",
    "A block of an MCP tool's result did not reach the model.",
    "An MCP result's `content` is a list. Send the text of every block, and not only `content[0]`.",
)
MCP_IMAGE_LOST = Check(
    "dispatch.mcp_image_lost",
    "warning",
    "An image in an MCP tool's result was dropped without a word, or sent as text.",
    "Send it as an image where the API takes one. Otherwise tell the model that one was left out.",
)
MCP_ERROR_LOST = Check(
    "dispatch.mcp_error_lost",
    "warning",
    "An MCP tool's result had `isError`, and its text did not reach the model.",
    "Send that text as the call's result. The server wrote it so that the model can try again.",
)
NOT_RUN = Check(
    "dispatch.tool_not_run",
    "error",
    "A call was answered, but its watched function never ran.",
    "Check the table from names to functions, and that an async tool is awaited.",
)
STALE_RESULT = Check(
    "dispatch.stale_result",
    "error",
    "A repeated call got its old result without running, though another tool had been used since.",
    "Clear the cache of results whenever a tool runs that may change something.",
)
RAN_ANYWAY = Check(
    "dispatch.ran_anyway",
    "error",
    "A watched function ran for a call whose step says `runs: 0`.",
    "Decide whether a call may run before running it, and answer a declined one without the tool.",
)
RAN_TWICE = Check(
    "dispatch.ran_twice",
    "error",
    "A watched function ran twice for one call.",
    "Run each call once: only those of the first choice, and not again on a retry.",
)
WRONG_ARGUMENTS = Check(
    "dispatch.wrong_arguments",
    "error",
    "A watched function got other arguments than the model sent.",
    "Parse the arguments with a JSON parser and nothing else, and pass them by name.",
)
RESULT_NOT_SENT = Check(
    "dispatch.result_not_sent",
    "error",
    "What a tool returned did not reach the model.",
    "Serialise the return value as it is. Beware of `result or ''`, which loses 0, False and [].",
)
CANNOT_WATCH = Check(
    "dispatch.cannot_watch",
    "error",
    "A function that was to be watched or stubbed by name was not found.",
    "Pass the function itself. It must live in the test's own process.",
    "setup",
)
RUNS_UNWATCHED = Check(
    "dispatch.runs_unwatched",
    "error",
    "A step has `runs`, but its tool is not watched, so its runs cannot be counted.",
    "Watch the tool, as with drill.watch(tool_name=function), or remove `runs`.",
    "setup",
)
NOT_A_TOOL = Check(
    "dispatch.watched_unknown_tool",
    "warning",
    "The app offers no tool with the name of a watched function, so watching it proves nothing.",
    "Give it under the name that the model knows: drill.watch(tool_name=function).",
    "setup",
)
