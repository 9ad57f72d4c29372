"""The hints of checks whose usual words are OpenAI's."""

from __future__ import annotations

_AS_ERROR = (
    "send the error back in a `tool_result` with `is_error`, so that the model can try again."
)

HINTS = {
    "dispatch.unanswered_call": (
        "Append the assistant's `content`, then one `user` message with a `tool_result` for every "
        "`tool_use` block, and ask the model again. If the app waits for an approval, call "
        "drill.paused() in the test."
    ),
    "dispatch.result_in_prompt": (
        "Send it as a `tool_result` block after the assistant's call. The API accepts it in a "
        "prompt, but the model may call again, and it takes the tool's output for instructions."
    ),
    "dispatch.stopped_at_text": (
        "Look through all of `content` for `tool_use` blocks: text or thinking may come first."
    ),
    "dispatch.dropped_on_stop": "Answer every `tool_use` block, also a forced one.",
    "dispatch.tool_error_escaped": f"Catch what a tool raises, and {_AS_ERROR}",
    "dispatch.wrong_arguments": "Pass the block's `input` on as it is, by name.",
    "chain.call_altered": (
        "Echo `tool_use` blocks as they came. In a stream, join all the `partial_json` of each "
        "`index`, in order."
    ),
    "chain.instructions_lost": (
        "Send `system` with every request of the loop. If the app means to leave it out, allow "
        "this check."
    ),
    "chain.text_dropped": "Append the assistant's `content` whole, with every block.",
    "terminate.forced_choice": (
        'Set `tool_choice` back to {"type": "auto"} once the forced call has been made.'
    ),
    "terminate.asked_again": "Leave the loop when `stop_reason` is `end_turn`.",
    "arguments.crashed_on_syntax": (
        "When `stop_reason` is `max_tokens`, the last call's `input` is not whole. In a stream, "
        f"read empty `partial_json` as {{}}, and parse it inside try/except. Then {_AS_ERROR}"
    ),
    "arguments.crashed_on_schema": f"Validate `input` before function(**input), and {_AS_ERROR}",
    "arguments.crashed_on_unknown_tool": (
        f"Look the name up with .get(); when it is not there, {_AS_ERROR}"
    ),
    "arguments.ran_on_bad_input": (
        "Check `stop_reason` and validate `input` first: after `max_tokens`, a call that was cut "
        f"off looks whole. Do not run it, and {_AS_ERROR}"
    ),
    "recover.crashed": (
        "Allow for `content` that is empty or begins with thinking, and for streams that break "
        "off. Retry, or raise an error that says what went wrong."
    ),
    "recover.broken_reply_ignored": (
        "A stream is whole only when it has a `stop_reason`: the SDK's final message may have "
        "none. Otherwise retry, or report it."
    ),
}
