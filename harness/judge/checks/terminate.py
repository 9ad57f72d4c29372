"""Did the app stop at the answer, and by itself when the model never stops?"""

from __future__ import annotations

from tooldrill.harness.judge.findings import Check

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
    "The conversation went well, and then the app failed; or a service died.",
    "Fix the line in the trace, or the cause of the exit code.",
)
