"""The history: what a turn may hold, and how results pair with calls."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby, pairwise

from tooldrill.mockserver.dialects import tokens
from tooldrill.mockserver.dialects.rules import Errors, rule
from tooldrill.mockserver.model import ApiError, Request
from tooldrill.mockserver.support.values import as_str, dicts

from . import models
from .reading import THINKING, Block, blocks_of
from .view import Placed, Turn, View

_Round = tuple[list[Placed], list[Placed], Turn]


def _rounds(view: View) -> list[_Round]:
    """List the calls of each turn, with the results in the next turn, and that turn itself."""
    if "rounds" not in view.memo:
        nobody = Turn("", 0)
        view.memo["rounds"] = [
            (asking.of("tool_use"), after.of("tool_result") if after.role == "user" else [], after)
            for asking, after in pairwise([nobody, *view.turns, nobody])
        ]
    found: list[_Round] = view.memo["rounds"]
    return found


def _running(view: View) -> set[str]:
    """Return the ids of calls that a result marks as running. These may get more results."""
    return {r.call_id for r in view.blocks("tool_result") if r.block.get("status") == "running"}


def _repeats(blocks: list[Placed]) -> Iterator[Placed]:
    seen = set()
    for placed in blocks:
        if placed.call_id in seen:
            yield placed
        seen.add(placed.call_id)


def _failures(view: View) -> list[Placed]:
    return [placed for placed in view.blocks("tool_result") if placed.block.get("is_error") is True]


@rule("There are no messages.", "Send at least one, beside `system`.")
def empty_messages(view: View) -> Errors:
    if view.body.get("messages") == [] and view.request.history_known:
        yield ApiError("messages: at least one message is required")


@rule(
    "A request that goes on with a thread has `system` or `tools`, which the SDK says it must not.",
    "Send those only with the request that creates the thread.",
    refuses=False,
)
def thread_fields_repeated(view: View) -> Errors:
    for key in view.request.kept["repeated_in_thread"]:
        yield ApiError(f"{key}: a request that continues a thread takes this from the thread")


@rule(
    "A message has no content, and is not the assistant's at the end.",
    "When the model's `content` is empty, leave that reply out of the history.",
)
def empty_content(view: View) -> Errors:
    for i, message in view.messages:
        role, is_last = message.get("role"), i == view.messages[-1][0]
        if message.get("content") in ("", []) and (role == "user" or not is_last):
            if role != "system":
                yield ApiError(
                    f"messages.{i}: all messages must have non-empty content except for the "
                    "optional final assistant message"
                )


@rule("A text block is empty.", "Add a text block to a message only when there is text.")
def empty_text(view: View) -> Errors:
    if any(placed.block.get("text") == "" for placed in view.blocks("text")):
        yield ApiError("messages: text content blocks must be non-empty")


def _is_blank(blocks: list[Block]) -> bool:
    """Say whether some text is only white space. Neighbouring text blocks count as one."""
    runs = groupby(blocks, lambda block: block.get("type") == "text")
    texts = ("".join(as_str(b.get("text")) for b in run) for is_text, run in runs if is_text)
    return any(text.isspace() for text in texts)


@rule(
    "A message or the system prompt has text that is only white space.",
    "Leave such a block out, also when the model sent it.",
)
def blank_text(view: View) -> Errors:
    if _is_blank(blocks_of(view.body.get("system"))):
        yield ApiError("system: text content blocks must contain non-whitespace text")
    spaces = (p for p in view.blocks("text") if as_str(p.block.get("text")).isspace())
    for i in {placed.message for placed in spaces}:
        if _is_blank(blocks_of(view.body["messages"][i]["content"])):
            yield ApiError("messages: text content blocks must contain non-whitespace text")


@rule(
    "A result with `is_error` has no content.",
    "Say what went wrong. Some exceptions have no text, so send their type too.",
)
def empty_error(view: View) -> Errors:
    for placed in _failures(view):
        if not placed.block.get("content"):
            yield ApiError(
                f"{placed.path}.tool_result: content cannot be empty if `is_error` is true"
            )


@rule("A result with `is_error` holds more than text.", "Send only text with it.", refuses=False)
def error_not_text(view: View) -> Errors:
    for placed in _failures(view):
        if any(part.get("type") != "text" for part in dicts(placed.block.get("content"))):
            yield ApiError(
                f"{placed.path}.tool_result: all content must be type `text` if `is_error` is true"
            )


@rule(
    "One turn has two calls with one id.",
    "Append the assistant's message once, not once for each call or for each event of a stream.",
)
def duplicate_call(view: View) -> Errors:
    for calls, _, _ in _rounds(view):
        for placed in _repeats(calls):
            yield ApiError(f"{placed.path}: `tool_use` ids must be unique")


@rule(
    "A result's call is not in the assistant's turn before it.",
    "Append the assistant's whole `content` before the results, and trim whole rounds. Answer "
    "only blocks of the type `tool_use`.",
)
def orphan_result(view: View) -> Errors:
    running = _running(view)
    # The calls before the first turn may be in a thread, which the server holds.
    for calls, results, _ in _rounds(view)[not view.request.history_known :]:
        known = {call.call_id for call in calls}
        for result in results:
            is_held = "status" in result.block and not view.request.history_known
            if result.call_id not in known and result.call_id not in running and not is_held:
                yield ApiError(
                    f"{result.path}: unexpected `tool_use_id` found in `tool_result` blocks: "
                    f"{result.call_id}. Each `tool_result` block must have a corresponding "
                    "`tool_use` block in the previous message."
                )


@rule("A call has two results.", "Append one `tool_result` for each `tool_use`.")
def duplicate_result(view: View) -> Errors:
    running = _running(view)
    for _, results, _ in _rounds(view):
        for result in _repeats(results):
            if result.call_id not in running:
                yield ApiError(
                    f"{result.path}: each tool_use must have a single result. Found multiple "
                    f"`tool_result` blocks with id: {result.call_id}"
                )


@rule(
    "A call has no result in the user's next turn.",
    "Answer every `tool_use` block, each with a `tool_result`, all in the next `user` message.",
)
def unanswered_call(view: View) -> Errors:
    for calls, results, _ in _rounds(view):
        answered = {result.call_id for result in results}
        if left := [call for call in calls if call.call_id not in answered]:
            yield ApiError(
                f"messages.{left[0].message}: `tool_use` ids were found without `tool_result` "
                f"blocks immediately after: {', '.join(call.call_id for call in left)}. Each "
                "`tool_use` block must have a corresponding `tool_result` block in the next "
                "message."
            )


@rule(
    "Text or another block stands before a result.",
    "Put the `tool_result` blocks first in the `user` message, and any text after them all.",
)
def text_before_results(view: View) -> Errors:
    for calls, results, turn in _rounds(view):
        if len(results) >= len(calls):
            if any(placed.kind != "tool_result" for placed in turn.blocks[: len(calls)]):
                yield ApiError(
                    f"messages.{turn.start}: Did not find {len(calls)} `tool_result` block(s) at "
                    "the beginning of this message. Messages following `tool_use` blocks must "
                    "begin with a matching number of `tool_result` blocks."
                )


@rule(
    "The history ends with the assistant's text, on a model from 4.6 on.",
    "Leave the loop at `end_turn`. To steer the answer's form, use `output_config`.",
)
def prefill(view: View) -> Errors:
    if not view.messages or not models.is_from(view.request.model, models.REFUSES_PREFILL):
        return
    last = view.messages[-1][1]
    blocks = blocks_of(last.get("content"))
    # A turn that paused has the server's own blocks, and is sent back as it is.
    only_words = all(block.get("type") in ("text", *THINKING) for block in blocks)
    if last.get("role") == "assistant" and only_words and blocks and blocks[-1].get("text"):
        if not view.body.get("resumption") and not view.body.get("compaction"):
            yield ApiError(
                "This model does not support assistant message prefill. The conversation must end "
                "with a user message."
            )


@rule(
    "The results of one turn are in several messages. The API is said to merge them.",
    "Send them in one `user` message.",
    refuses=False,
)
def split_results(view: View) -> Errors:
    for calls, results, _ in _rounds(view):
        if len(calls) > 1 and results and results[0].message != results[-1].message:
            yield ApiError(f"{results[-1].path}: one turn's results are in several messages.")


@rule(
    "A call's id is that of a call in an earlier turn. The API has been seen to accept this.",
    "Append each round once, and give each call that you make up an id of its own.",
    refuses=False,
)
def reused_call_id(view: View) -> Errors:
    for placed in _repeats(view.blocks("tool_use")):
        yield ApiError(f"{placed.path}: an earlier call has the id {placed.call_id} too.")


def _misplaced_system_message(view: View, index: int) -> str | None:
    others = [(i, message) for i, message in view.messages if message.get("role") != "system"]
    before = [message for i, message in others if i < index][-1:]
    after = [message for i, message in others if i > index][:1]
    if not before and view.request.history_known:
        return "use the top-level 'system' parameter for the initial system prompt"
    for message in before:
        kinds = [as_str(block.get("type")) for block in blocks_of(message.get("content"))]
        if message.get("role") != "user" and not "".join(kinds[-1:]).endswith("_tool_result"):
            return (
                "role 'system' must follow a 'user' message or an 'assistant' message ending in a "
                "server tool result"
            )
    if any(message.get("role") != "assistant" for message in after):
        return "role 'system' must precede an 'assistant' message or end the array"
    return None


@rule(
    "A message with the role `system` comes first, does not stand between a user's message and "
    "the answer, or goes to a model before 4.8.",
    "Send the instructions in the request's own `system`.",
)
def system_in_messages(view: View) -> Errors:
    for i, message in view.messages:
        # One with no content only changes a setting, and may stand anywhere.
        if message.get("role") == "system" and message.get("content"):
            if complaint := _misplaced_system_message(view, i):
                yield ApiError(f"messages.{i}: {complaint}")
            elif models.is_before(view.request.model, models.TAKES_SYSTEM_MESSAGES):
                yield ApiError("role 'system' is not supported on this model")


@rule(
    "There are more than four `cache_control` marks, counting one at the top of the request.",
    "Mark a copy of the newest message, or take the old mark off: the history keeps each one.",
)
def too_many_cache_marks(view: View) -> Errors:
    blocks = [*dicts(view.body.get("tools")), *dicts(view.body.get("system"))]
    blocks += [placed.block for turn in view.turns for placed in turn.blocks]
    marked = [bool(block.get("cache_control")) for block in blocks]
    if marked and view.body.get("cache_control"):
        marked[-1] = True  # the top-level mark goes on the last block
    if (count := sum(marked)) > 4:
        yield ApiError(f"A maximum of 4 blocks with cache_control may be provided. Found {count}.")


def overflow(request: Request, limit: int) -> ApiError:
    return ApiError(f"prompt is too long: {tokens.estimate(request)} tokens > {limit} maximum")


@rule(
    "The request is over the context limit that the scenario or the drill set.",
    "Shorten long results, or drop the oldest rounds whole, before you send the request again.",
)
def context_length(view: View) -> Errors:
    if (limit := view.context.limit) and tokens.estimate(view.request) > limit:
        yield overflow(view.request, limit)
