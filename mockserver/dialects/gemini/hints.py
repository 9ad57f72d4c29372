"""The hints of checks, in Gemini's terms."""

_FEED_BACK = 'answer the call with the `response` {"error": "…"}, so that the model can try again.'

HINTS = {
    "dispatch.unanswered_call": (
        "A reply may hold several `functionCall` parts, and still says STOP. Append the model's "
        "content whole, then one `user` content with a `functionResponse` for each call, and ask "
        "again. If the app waits for an approval, call drill.paused() in the test."
    ),
    "dispatch.swapped_result": (
        "Give each `functionResponse` its call's `id`. Where calls have none, keep the responses "
        "in the order of the calls: nothing else tells two calls to one function apart."
    ),
    "dispatch.unpaired_result": (
        "Append the model's content, which holds the `functionCall`, before its `functionResponse`."
    ),
    "dispatch.result_in_prompt": (
        "Send it as a `functionResponse` part after the model's content. The API accepts it as "
        "text, but the model may call again, and it takes the tool's output for instructions."
    ),
    "dispatch.stopped_at_text": (
        "Look through all the parts for a `functionCall`. A reply is the final answer only when it "
        "has none."
    ),
    "dispatch.dropped_on_stop": (
        "Branch on whether any part is a `functionCall`, not on `finishReason`: Gemini says STOP "
        "after calls too."
    ),
    "dispatch.crashed_on_result": (
        'Make `response` an object of JSON values, as in {"result": value}, and turn anything else '
        "in it into text."
    ),
    "dispatch.ran_twice": (
        "Run each call once: only those of the first candidate, and not again on a retry."
    ),
    "dispatch.wrong_arguments": "Pass the call's `args` by name, as they came.",
    "chain.call_altered": "Append the model's content as it came, with all its parts.",
    "chain.text_dropped": (
        "Append the model's content whole. In a stream, that is the parts of every chunk."
    ),
    "chain.instructions_lost": (
        "Send the same `systemInstruction` and `generationConfig` with every request of the loop. "
        "If the app means to leave one out, allow this check."
    ),
    "terminate.forced_choice": (
        "Set `functionCallingConfig.mode` back from ANY to AUTO once the forced call has been made."
    ),
    "arguments.crashed_on_unknown_tool": (
        f"Look the name up with .get(); when it is not there, {_FEED_BACK} The Python SDK's "
        "automatic function calling raises KeyError here: catch it, or run the loop yourself."
    ),
    "arguments.ran_on_bad_input": f"Validate `args` first. When they do not fit, {_FEED_BACK}",
    "recover.crashed": (
        "Allow for a candidate with no `content` or no `parts`, for `.text` being None, and for "
        "streams that break off. Read `finishReason`, and retry or raise an error that names it."
    ),
    "recover.ignored_retry_after": (
        "Wait at least as long as `retryDelay` says, in the `RetryInfo` among the error's details. "
        "Earlier retries are refused too, and use up the app's attempts."
    ),
    "recover.no_retry": (
        "Retry a 429 or a 5xx a few times. Google's SDKs do so only when they are given "
        "`retry_options` (`retryOptions` in JavaScript) among their HTTP options."
    ),
}
