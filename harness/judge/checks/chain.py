"""Were the tools still offered, the calls echoed and the history kept?"""

from __future__ import annotations

from tooldrill.harness.judge.findings import Check, Proof

NOT_OFFERED = Check(
    "chain.tool_not_offered",
    "error",
    "The model could not make its next call, because the request did not allow it.",
    "Send the same tools with every request of the loop, not only the first: the model often "
    "needs one result to make the next call. If the tool has another name, fix the scenario. "
    "If the request is another agent's, give it a script in `others`.",
)
CALL_ALTERED = Check(
    "chain.call_altered",
    "error",
    "A call came back in the history with another name or other arguments.",
    "Echo calls as they came. In a stream, join the fragments of each `index`, all of them, in "
    "order.",
)
HISTORY_LOST = Check(
    "chain.history_lost",
    "error",
    "A result or the user's question has gone from the history.",
    "Append to one list of messages for the whole turn. When trimming, drop whole rounds, oldest "
    "first, and keep the question and the last two rounds.",
)
INSTRUCTIONS_LOST = Check(
    "chain.instructions_lost",
    "warning",
    "A later round lacks the system prompt or the response format that the first request had.",
    "Build every request of the loop in one place, and keep the system prompt when trimming. "
    "`previous_response_id` does not carry `instructions` over. If the app means to leave it out, "
    "allow this check.",
)
TEXT_DROPPED = Check(
    "chain.text_dropped",
    "warning",
    "Text that came with a call, or an answer, was left out of the history.",
    "Append the assistant message whole, with its content and its calls.",
)
USER_REPEATED = Check(
    "chain.user_repeated",
    "warning",
    "The user's message was added again after a tool round.",
    "Append the user's message once, before the loop.",
)
REPEATED = Check(
    "chain.history_repeated",
    "error",
    "A message of the model's is in the history twice.",
    "Store each message in one place. Do not save messages that were loaded from the store, and do "
    "not send the whole history beside `previous_response_id`.",
)
MIXED_HISTORY = Check(
    "chain.mixed_history",
    "error",
    "One request holds calls from two conversations.",
    "Give each conversation a list of messages of its own; do not share an agent's memory.",
)
USER_TURN = Check(
    "chain.user_turn_missing",
    "error",
    "A request does not carry the user's turn that the scenario has next.",
    "Add what the user typed to the history as a `user` message, or correct the `user` step.",
    proof=Proof("expectation", "The scenario has that `user` step."),
)
SCRIPT_ENDED = Check(
    "chain.script_ended",
    "error",
    "The app went on after the scenario's last step.",
    "Add the steps that the app needs, or `otherwise: TEXT` to answer side requests, such "
    "as for a title or a summary. Another agent gets a script in `others`.",
    "scenario",
)
NO_SCENARIO = Check(
    "chain.no_scenario",
    "error",
    "No scenario has the prompt that the app sent, or a `when` that fits the request.",
    "Set `prompt` in a scenario to what the user says, or to a part of it, or correct `when`.",
    "scenario",
)
BAD_REFERENCE = Check(
    "chain.bad_reference",
    "error",
    "A `${…}` reference finds nothing in the result that the app sent.",
    "If the tool should have returned that value, fix the tool; otherwise fix the reference.",
    "scenario",
)
NO_REQUEST = Check(
    "chain.no_request",
    "error",
    "The app never asked the model.",
    "Let the app take its base URL from OPENAI_BASE_URL. A client built at import needs "
    "`tooldrill_env = session` in pytest's configuration; a subprocess with an environment of its "
    "own needs `drill.env`. For a variable of the app's own, give --base-url-variable NAME, and "
    "for a fixed URL, --intercept HOST.",
    "setup",
)
STEP_NOT_REACHED = Check(
    "chain.step_not_reached",
    "error",
    "The app ended before the scenario did.",
    "Loop until a reply has no calls. If the app's own cap ended it, raise the cap or shorten the "
    "scenario. If separate conversations share the steps, as in a pipeline, add `sequence: true`.",
)
LOW_CAP = Check(
    "chain.low_cap",
    "error",
    "The app allows fewer than two rounds of calls.",
    "Put the request in a loop: the model often needs one result to make the next call.",
)
NEVER_PLAYED = Check(
    "chain.scenario_not_played",
    "warning",
    "Of several scenarios, one was never played.",
    "Have the app ask what its `prompt` or `when` says. If it need not, leave it out, or give it "
    "`optional: true`.",
    "scenario",
)
CACHE_PREFIX_CHANGED = Check(
    "chain.cache_prefix_changed",
    "warning",
    "The beginning of the prompt changes, so the provider cannot reuse what it has cached.",
    "A provider reuses only the unchanged beginning of a prompt: tools, then the system prompt, "
    "then messages. Keep those in a fixed order, and move what varies, such as the time, after "
    "them. On Anthropic, put it after the last `cache_control` mark.",
)
OTHER_NEVER_PLAYED = Check(
    "chain.script_not_played",
    "error",
    "No request matched a script in `others`.",
    "If the app did send that request, correct `when`. If it need not send it, add "
    "`optional: true`.",
    "scenario",
)
NOT_AS_EXPECTED = Check(
    "chain.not_as_expected",
    "error",
    "A request does not fit the `expect` of its step.",
    "Send what the step expects with that request, or correct `expect`.",
    proof=Proof("expectation", "The scenario's step has that `expect`."),
)
STEP_FAILED = Check(
    "chain.step_failed",
    "error",
    "A step that is a function raised, or gave no step.",
    'It gets the body of the request, and must return a step such as {"say": "Hello"}.',
    "scenario",
)
UNWANTED = Check(
    "chain.unexpected_request",
    "error",
    "The app asked the model after drill.expect_no_requests().",
    "Answer this case without the model, or play a scenario for it.",
    proof=Proof("expectation", "The test calls drill.expect_no_requests()."),
)
