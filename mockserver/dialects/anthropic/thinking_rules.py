"""Thinking: when it may be asked for, and how it must come back."""

from __future__ import annotations

from collections.abc import Iterator

from tooldrill.mockserver.dialects.rules import Errors, rule
from tooldrill.mockserver.model import ApiError
from tooldrill.mockserver.support.values import as_dict

from . import models, thinking
from .reading import THINKING
from .thinking import Thought, Thoughts, seal
from .view import Placed, Turn, View

_SMALLEST_BUDGET = 1024
_ECHO = "Append the assistant's `content` whole and in order, with every thinking block as it came."


def _thoughts(view: View, turn: Turn) -> list[Thought]:
    """Return the thinking that the model sent with the calls of this turn, if we saw it."""
    known = view.context.memory.of(Thoughts).by_call
    found = (known.get(call.call_id) for call in turn.of("tool_use")) if known else ()
    return list({id(thought.blocks): thought for thought in found if thought}.values())


def _latest(view: View) -> Iterator[tuple[Turn, list[Placed], Thought]]:
    """Yield the assistant's last turn, its thinking blocks, and those that the model sent."""
    for turn in [turn for turn in view.turns[-2:] if turn.role == "assistant"]:
        for thought in _thoughts(view, turn):
            yield turn, turn.of(*THINKING), thought


def _invalid(placed: Placed) -> str:
    key = "signature" if placed.kind == "thinking" else "data"
    return f"{placed.path}: Invalid `{key}` in `{placed.kind}` block"


@rule(
    "Thinking has a budget, on a model from 4.7 on.",
    'Send {"type": "adaptive"} as `thinking`.',
)
def thinking_budget_unsupported(view: View) -> Errors:
    has_budget = thinking.mode(view.request) == "enabled"
    if has_budget and models.is_from(view.request.model, models.REFUSES_THINKING_BUDGET):
        yield ApiError(
            '"thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive" '
            'and "output_config.effort" to control thinking behavior.'
        )


@rule(
    "The budget for thinking is under 1,024 tokens, or is not below `max_tokens`.",
    "`max_tokens` includes the thinking. Make it the budget plus room for the answer.",
)
def thinking_budget_range(view: View) -> Errors:
    budget, most = view.request.kept["thinking"].get("budget_tokens"), view.body.get("max_tokens")
    if thinking.mode(view.request) != "enabled" or not isinstance(budget, int):
        return
    # With interleaved thinking, the budget is for a whole turn of several replies.
    is_interleaved = "interleaved-thinking" in view.request.kept["betas"]
    if budget < _SMALLEST_BUDGET:
        yield ApiError(
            "thinking.enabled.budget_tokens: Input should be greater than or equal to "
            f"{_SMALLEST_BUDGET}"
        )
    elif isinstance(most, int) and budget >= most and not is_interleaved:
        yield ApiError("`max_tokens` must be greater than `thinking.budget_tokens`.")


@rule(
    "A call is forced while thinking is `enabled`.",
    "Leave `tool_choice` at `auto`, or switch thinking off for this request.",
)
def thinking_with_forced_choice(view: View) -> Errors:
    if thinking.mode(view.request) == "enabled" and view.request.choice in ("required", "named"):
        yield ApiError("Thinking may not be enabled when tool_choice forces tool use.")


@rule("A thinking block has no `signature`.", _ECHO)
def missing_signature(view: View) -> Errors:
    for placed in view.blocks("thinking"):
        if placed.block.get("signature") is None:
            yield ApiError(f"{placed.path}.thinking.signature: Field required")


@rule(
    "A thinking block's signature is empty, or is not the one that the model sent.",
    f"{_ECHO} In a stream, the signature comes in a `signature_delta`.",
)
def invalid_signature(view: View) -> Errors:
    for placed in view.blocks("thinking"):
        if placed.block.get("signature") == "":
            yield ApiError(_invalid(placed))
    for turn in view.turns:
        sent = {seal(block) for thought in _thoughts(view, turn) for block in thought.blocks}
        present = turn.of(*THINKING)
        # A turn may also hold the thinking of a reply with no call, which we did not keep.
        if sent - {seal(placed.block) for placed in present}:
            yield from (ApiError(_invalid(p)) for p in present if seal(p.block) not in sent)


@rule("The thinking in the assistant's last turn is edited, reordered or partly gone.", _ECHO)
def thinking_modified(view: View) -> Errors:
    for _, present, thought in _latest(view):
        left = iter(placed.block for placed in present)
        # Where the model's text was hidden, the server does not read what stands in for it.
        kept = all(
            any(
                seal(echo) == seal(sent)
                and (not sent.get("thinking") or echo.get("thinking") == sent["thinking"])
                for echo in left
            )
            for sent in thought.blocks
        )
        if present and not kept:
            yield ApiError(
                f"{present[0].path}: `thinking` or `redacted_thinking` blocks in the latest "
                "assistant message cannot be modified. These blocks must remain as they were in "
                "the original response."
            )


@rule(
    "The thinking that came with a call is not sent back. The API once refused this, and is now "
    "said to lose the reasoning silently.",
    _ECHO,
    refuses=False,
)
def thinking_dropped(view: View) -> Errors:
    for turn, present, _ in _latest(view):
        if not present:
            yield ApiError(
                f"{turn.blocks[0].path}.type: Expected `thinking` or `redacted_thinking`, but "
                f"found `{turn.blocks[0].kind}`."
            )


@rule(
    "The system prompt, the tools or an earlier message changed before a thinking block, on Fable "
    "from 5.1 or Opus from 5.5. Newer accounts are refused.",
    "Only append to the history, or set `thinking.block_binding.prefix_mismatch_behavior`.",
    refuses=False,
)
def thinking_unbound(view: View) -> Errors:
    request = view.request
    binding = as_dict(as_dict(view.body.get("thinking")).get("block_binding"))
    if binding.get("prefix_mismatch_behavior") == "drop_block":
        return
    for _, present, thought in _latest(view):
        if present and thought.context not in (0, thinking.context(request, thought.length)):
            yield ApiError(
                f"{_invalid(present[0])}. The block is bound to a different conversation. Remove "
                "the block, or set `thinking.block_binding.prefix_mismatch_behavior` to "
                '"drop_block".'
            )


@rule(
    "An assistant's message ends in thinking.",
    "Leave a reply that has only thinking out of the history, and keep the order of the blocks.",
    refuses=False,
)
def ends_in_thinking(view: View) -> Errors:
    for turn in view.turns if view.blocks("thinking") else ():
        for last in turn.blocks[-1:]:
            if last.kind == "thinking":
                yield ApiError(
                    f"messages.{last.message}: The final block in an assistant message cannot be "
                    "`thinking`."
                )
