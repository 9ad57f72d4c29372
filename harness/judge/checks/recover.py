"""Did the app survive HTTP errors, broken streams and odd replies?"""

from __future__ import annotations

from tooldrill.harness.judge.findings import Check

POINTLESS = Check(
    "recover.pointless_retries",
    "warning",
    "The app kept retrying a request that cannot succeed.",
    "Do not retry a 400, a 401, an exhausted quota, a refusal or a filtered answer: report it.",
)
RESTARTED = Check(
    "recover.restarted",
    "warning",
    "After a failure in a later round, the app began again and ran its tools a second time.",
    "Retry the one request that failed, with the history as it stood, not the whole loop.",
)
CRASHED_ON_REPLY = Check(
    "recover.crashed",
    "error",
    "The app crashed on an HTTP error, a stream or an odd reply.",
    "Allow for null content, chunks with no choices and streams that break off. Retry, or raise "
    "an error that says what went wrong.",
)
NO_RETRY = Check(
    "recover.no_retry",
    "warning",
    "The app did not retry after a temporary error.",
    "Retry a rate limit or a 5xx a few times. An official SDK does so unless max_retries is 0.",
)
IGNORED_RETRY_AFTER = Check(
    "recover.ignored_retry_after",
    "warning",
    "The app asked again before the time that a 429 named.",
    "Wait at least as long as the `retry-after` header says. Earlier retries are refused too, and "
    "use up the app's attempts. The official SDKs do this unless max_retries is 0.",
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
NO_TIMEOUT = Check(
    "recover.no_timeout",
    "warning",
    "The app went on waiting for a reply that had stalled.",
    "Give each request a time-out, which also bounds the wait for a stream's next chunk. If the "
    "app has one, let the stall and tooldrill's own timeout last longer than it.",
)
FRAGMENTS_KEPT = Check(
    "recover.fragments_kept",
    "error",
    "The beginning of a stream that broke off was joined to the retry's reply.",
    "Begin each attempt with empty buffers for the text and the calls.",
)
MISREAD = Check(
    "recover.misread_reply",
    "error",
    "The app could not read a reply whose form is unusual, but legal.",
    "Read a stream by the rules for server-sent events: decode it as one text, end lines only at "
    "CR and LF, and allow for comments and for chunks with no choices.",
)
SILENT_FAILURE = Check(
    "recover.silent_failure",
    "warning",
    "After a failure, a refusal or an empty reply, the app printed nothing and exited with 0.",
    "Tell the user that there is no answer, and why. If the model declines, show its reason.",
)
CUT_OFF_ANSWER = Check(
    "recover.cut_off_answer",
    "warning",
    "An answer that the token limit cut off was shown as if it were whole.",
    "Check why the reply ended. If it was the token limit, say so, or ask the model to go on.",
)
