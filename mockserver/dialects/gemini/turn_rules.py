"""Rules about the order of turns, the pairing of responses with calls, and signatures."""

from __future__ import annotations

from collections.abc import Iterator

from tooldrill.mockserver.dialects import tokens
from tooldrill.mockserver.dialects.rules import Errors, rule
from tooldrill.mockserver.model import ApiError, Request
from tooldrill.mockserver.support.values import as_str

from . import models, signatures
from .refusals import View
from .turns import Part, paired

_LOOP = (
    "Append the model's content whole, then one `user` content with a `functionResponse` for each "
    "of its calls, with that call's `name` and any `id`."
)
_ECHO = (
    "Append the model's content as it came, and do not build its parts again: the first call of a "
    "reply has a `thoughtSignature` beside its `functionCall`, which must go back unchanged."
)
_TRIM = "When you trim the history, start it at a user's message."


@rule(
    "A `functionResponse` follows no turn with calls.",
    f"Append the model's content before the responses to it. {_TRIM}",
)
def orphan_result(view: View) -> Errors:
    rounds = view.rounds
    if not view.request.history_known and view.turns and not view.turns[0].by_model:
        rounds = rounds[bool(view.turns[0].functions) :]  # its calls may be in the cache
    if any(not calls for calls, _ in rounds):
        yield ApiError(
            "Please ensure that function response turn comes immediately after a function call "
            "turn."
        )


@rule("The history starts with a `functionCall`.", _TRIM)
def history_starts_with_call(view: View) -> Errors:
    first = view.turns[0] if view.turns and view.request.history_known else None
    if first and first.by_model and first.functions:
        yield ApiError(
            "Please ensure that function call turn comes immediately after a user turn or after a "
            "function response turn."
        )


@rule(
    "The history ends with the model's turn, which Gemini 3.8 and later do not take.",
    "End the history with a user's message, or with the responses to the model's calls.",
)
def ends_with_model_turn(view: View) -> Errors:
    if view.turns and view.turns[-1].by_model and models.refuses_prefill(view.request.model):
        yield ApiError("Requests ending with a model turn are not supported.")


def _first_calls(view: View) -> Iterator[Part]:
    """Yield the first call of each reply since the user last spoke. The API checks no others."""
    turns = view.turns
    spoken = (i for i, t in enumerate(turns) if not t.by_model and len(t.parts) > len(t.functions))
    for turn in turns[max(spoken, default=0) :]:
        if turn.by_model and turn.functions:
            yield turn.functions[0]


@rule("Gemini 3 or later gets a call back without its `thoughtSignature`.", _ECHO)
def missing_thought_signature(view: View) -> Errors:
    for call in _first_calls(view) if models.demands_signatures(view.request.model) else ():
        if not call.fields.get("thought_signature"):
            yield ApiError(
                "Function call is missing a thought_signature in functionCall parts. This is "
                "required for tools to work correctly, and missing thought_signature may lead to "
                "degraded model performance. Additional data, function call "
                f"`default_api:{call.function.get('name')}` , position {call.content + 1}. Please "
                "refer to https://ai.google.dev/gemini-api/docs/thought-signatures for more "
                "details."
            )


@rule("A `thoughtSignature` is not the one that was issued.", _ECHO)
def corrupted_thought_signature(view: View) -> Errors:
    for call in _first_calls(view):
        signature = call.fields.get("thought_signature")
        if signature and signatures.is_base64(signature):
            ours = view.request.form.is_our_id(as_str(call.function.get("id")))
            if signatures.is_corrupted(signature, of_our_call=ours):
                yield ApiError("Corrupted thought signature.")


@rule(
    "A call comes back without its `thoughtSignature`, to a model that is not known to demand it.",
    _ECHO,
    refuses=False,
)
def thought_signature_dropped(view: View) -> Errors:
    model = view.request.model
    # Another server may have sent none: a model that does not think does not sign.
    is_optional = models.signs_calls(model) and not models.demands_signatures(model)
    if is_optional and not view.context.memory.partial:
        for call in _first_calls(view):
            if not call.fields.get("thought_signature"):
                yield ApiError(f"{call.path} has lost its signature. Gemini 3 refuses that.")


@rule("A turn has more or fewer responses than there were calls.", _LOOP, refuses=False)
def response_count(view: View) -> Errors:
    for calls, responses in view.rounds:
        if calls and len(calls) != len(responses):
            yield ApiError(
                f"The calls from contents[{calls[0].content}] number {len(calls)}, and their "
                f"responses {len(responses)}. Vertex AI refuses that: Please ensure that the "
                "number of function response parts is equal to the number of function call parts "
                "of the function call turn."
            )


@rule("A `functionResponse` has another name or id than its call.", _LOOP, refuses=False)
def response_mismatch(view: View) -> Errors:
    for calls, responses in view.rounds:
        for response, call in paired(calls, responses) if len(responses) <= len(calls) else ():
            name, call_id = response.function.get("name"), response.function.get("id")
            if name and (call is None or call.function.get("name") != name):
                yield ApiError(f"{response.path} has the name {name!r}, and its call does not.")
            elif call and call_id and (call.function.get("id") or call_id) != call_id:
                yield ApiError(f"{response.path} has the id {call_id!r}, and its call does not.")


@rule(
    "Text follows the responses in the last content, which Gemini 3 is reported to refuse.",
    "Put the text in the `response`, or send it after the model has answered.",
    refuses=False,
)
def text_after_responses(view: View) -> Errors:
    applies = view.turns and models.may_refuse_text_after_responses(view.request.model)
    last = view.turns[-1] if applies else None
    if last and not last.by_model and last.functions:
        part = last.parts[-1]
        if part.fields.get("text") and part.content == last.functions[-1].content:
            yield ApiError(f"{part.path} is text, and follows a functionResponse.")


def overflow(request: Request, limit: int) -> ApiError:
    return ApiError(
        f"The input token count ({tokens.estimate(request)}) exceeds the maximum number of tokens "
        f"allowed ({limit})."
    )


@rule(
    "The request is over the context limit that the scenario or the drill set.",
    f"Shorten long responses, or drop the oldest rounds whole. {_TRIM}",
)
def context_length(view: View) -> Errors:
    limit = view.context.limit
    if limit and tokens.estimate(view.request) > limit:
        yield overflow(view.request, limit)
