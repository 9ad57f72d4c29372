"""The checks on how a conversation ended."""

from ..findings import Check

_FEED_BACK = "send the error back as the call's result, so that the model can try again."

NO_REQUEST = Check(
    "chain.no_request",
    "error",
    "The app never asked the model.",
    "Let the app take its base URL from OPENAI_BASE_URL. A client built at import needs "
    "`tooldrill_env = session` in pytest's configuration; a subprocess with an environment of its "
    "own needs `drill.env`.",
    "setup",
)
STEP_NOT_REACHED = Check(
    "chain.step_not_reached",
    "error",
    "The app ended before the scenario did.",
    "Loop until a reply has no calls. If the app's own cap ended it, raise the cap or shorten the "
    "scenario.",
)
LOW_CAP = Check(
    "chain.low_cap",
    "error",
    "The app allows fewer than two rounds of calls.",
    "Put the request in a loop: the model often needs one result to make the next call.",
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
    "tool_choice names a tool, and some other providers always do.",
)
CRASHED = Check(
    "dispatch.crashed",
    "error",
    "The app crashed on a valid reply.",
    "Fix the line in the trace. If a tool raised, catch that and " + _FEED_BACK,
)
TOOL_ERROR = Check(
    "dispatch.tool_error_escaped",
    "error",
    "A tool's exception ended the app.",
    "Catch what a tool raises, and " + _FEED_BACK,
)
CRASHED_ON_RESULT = Check(
    "dispatch.crashed_on_result",
    "error",
    "The app crashed on what a tool returned.",
    "Turn any result into text, for example with json.dumps(result, default=str).",
)
NO_CAP = Check(
    "terminate.no_cap",
    "error",
    "The app never stops by itself.",
    "Bound the loop, as in `for _ in range(10)`, failed rounds included, and report it when the "
    "bound is reached. If the app's bound is higher than tooldrill's, raise max_requests.",
)
FORCED_CHOICE = Check(
    "terminate.forced_choice",
    "error",
    "A forced tool_choice is never reset.",
    'Set tool_choice (or function_call) back to "auto" once the forced call has been made.',
)
ASKED_AGAIN = Check(
    "terminate.asked_again",
    "error",
    "The app asked again after the final answer, with nothing new to say.",
    "Leave the loop when a reply has text and no calls.",
)
HUNG = Check(
    "terminate.hung",
    "error",
    "The app neither ended nor asked again in time.",
    "Look for a wait on input, on a stream or on a lock. If the app is only slow, raise timeout.",
)
SILENT_CAP = Check(
    "terminate.silent_cap",
    "warning",
    "The app stopped at its own cap, and said nothing.",
    "At the cap, raise an error or tell the user, or ask the model once more to sum up.",
)
CRASHED_AT_END = Check(
    "terminate.crashed",
    "error",
    "The conversation went well, and then the app failed.",
    "Fix the line in the trace. If that exit code is on purpose, name it with --gives-up-with.",
)
CRASHED_ON_SYNTAX = Check(
    "arguments.crashed_on_syntax",
    "error",
    "The app crashed on arguments that are not a JSON object.",
    "Parse the arguments inside try/except, read an empty string as {}, check that you got an "
    "object, and " + _FEED_BACK,
)
CRASHED_ON_SCHEMA = Check(
    "arguments.crashed_on_schema",
    "error",
    "The app crashed on arguments that do not fit the tool's schema.",
    "Validate the arguments before function(**args), and " + _FEED_BACK,
)
CRASHED_ON_UNKNOWN_TOOL = Check(
    "arguments.crashed_on_unknown_tool",
    "error",
    "The app crashed on a call to a tool that it does not have.",
    "Look the name up with .get(); when it is not there, " + _FEED_BACK,
)
GAVE_UP = Check(
    "arguments.gave_up",
    "warning",
    "The app gave up on a malformed call, where it could have told the model.",
    "Models usually correct themselves: " + _FEED_BACK,
)
CRASHED_ON_REPLY = Check(
    "recover.crashed",
    "error",
    "The app crashed on an HTTP error, a stream or an odd reply.",
    "Allow for null content, chunks with no choices and streams that break off. Retry, or raise "
    "an error of the app's own.",
)
NO_RETRY = Check(
    "recover.no_retry",
    "warning",
    "The app did not outlast a passing error.",
    "Retry a rate limit or a 5xx a few times. The SDK does so unless max_retries is 0.",
)
BROKEN_REPLY = Check(
    "recover.broken_reply_ignored",
    "warning",
    "The app ended quietly on a reply that broke off.",
    "A stream is whole only when it has a finish reason. Otherwise retry, or report it.",
)
ENDLESS_RETRIES = Check(
    "recover.endless_retries",
    "error",
    "The app retries without end.",
    "Bound the retries, and do not retry a 400 at all.",
)
