"""How the Responses API's input items fit each other, and what is stored."""

from __future__ import annotations

from tooldrill.mockserver.dialects.openai.rules.rule import rule
from tooldrill.mockserver.dialects.openai.rules.view import Raw, View
from tooldrill.mockserver.dialects.rules import Errors
from tooldrill.mockserver.model import ApiError
from tooldrill.mockserver.support.values import as_str

from .reading import CALLS, OUTPUTS
from .store import Store, is_reference

_WHOLE = "Append all of `response.output` to the input, in order and unchanged."


def _store(view: View) -> Store:
    return view.context.memory.of(Store)


def _own(view: View) -> list[Raw]:
    """Return the request's own items, with references resolved."""
    if "own" not in view.memo:
        resolve = _store(view).resolve
        view.memo["own"] = [resolve(item) for _, item in view.items]
    own: list[Raw] = view.memo["own"]
    return own


def _history(view: View) -> list[Raw]:
    """Return the items that the request inherits, and then its own."""
    if "history" not in view.memo:
        earlier, _ = _store(view).earlier(view.body)
        view.memo["history"] = earlier + _own(view)
    history: list[Raw] = view.memo["history"]
    return history


@rule(
    "responses",
    "`previous_response_id` names a response that is not stored.",
    "With `store: false`, send the whole history instead.",
)
def previous_response_not_found(view: View) -> Errors:
    previous = as_str(view.body.get("previous_response_id"))
    if previous and not _store(view).foreign and not _store(view).knows(previous):
        text = f"Previous response with id '{previous}' not found."
        yield ApiError(text, "previous_response_id", "previous_response_not_found")


@rule(
    "responses",
    "An item is referred to by an id that was never stored.",
    'With `store: false`, send items whole, and ask for include=["reasoning.encrypted_content"].',
)
def item_not_stored(view: View) -> Errors:
    for _, item in (
        view.items if view.body.get("store") is False and not _store(view).foreign else ()
    ):
        bare = item.get("type") == "reasoning" and not item.get("encrypted_content")
        item_id = as_str(item.get("id"))
        if (bare or is_reference(item)) and item_id and item_id not in _store(view).items:
            yield ApiError(
                f"Item with id '{item_id}' not found. Items are not persisted when `store` is set "
                "to false. Try again with `store` set to true, or remove this item from your "
                "input.",
                "input",
                status=404,
            )


@rule(
    "responses",
    "Two items have the same id.",
    "Append each item once. With previous_response_id, send only what is new.",
)
def duplicate_item(view: View) -> Errors:
    seen = set()
    for item_id in filter(None, (as_str(item.get("id")) for item in _history(view))):
        if item_id in seen:
            yield ApiError(
                f"Duplicate item found with id {item_id}. Remove duplicate items from your input "
                "and try again.",
                "input",
            )
        seen.add(item_id)


@rule(
    "responses",
    "A call or a message is sent back with its id, but without its reasoning item.",
    f"{_WHOLE} If you must drop the reasoning, leave out the `id` of the item after it too.",
)
def reasoning_dropped(view: View) -> Errors:
    present = {as_str(item["id"]) for item in _history(view) if "id" in item}
    known = _store(view).items
    for _, item in view.items if present else ():
        stored = known.get(as_str(item.get("id")))
        if stored and stored.reasoning and stored.reasoning not in present:
            if (kind := stored.item.get("type")) in ("function_call", "message"):
                yield ApiError(
                    f"Item '{item['id']}' of type '{kind}' was provided without its required "
                    f"'reasoning' item: '{stored.reasoning}'.",
                    "input",
                )


@rule("responses", "A reasoning item is sent back without the item that followed it.", _WHOLE)
def reasoning_alone(view: View) -> Errors:
    items = _own(view)
    for item, following in zip(items, [*items[1:], {"role": "user"}], strict=False):
        if (
            item.get("type") == "reasoning"
            and item.get("id")
            and view.body.get("store") is not False
        ):
            role = following.get("role")
            is_rebuilt = role == "assistant" and not following.get("id")
            if role == "user" or is_rebuilt or following.get("type") in OUTPUTS:
                yield ApiError(
                    f"Item '{item['id']}' of type 'reasoning' was provided without its required "
                    "following item.",
                    "input",
                )


@rule(
    "responses",
    "A result answers no call in the input.",
    "Append the function_call item before its output, and pair them by `call_id`, not by `id`. "
    "With previous_response_id, name the latest response.",
)
def orphan_output(view: View) -> Errors:
    history = _history(view) if view.request.history_known else []
    called = {as_str(item.get("call_id")) for item in history if item.get("type") not in OUTPUTS}
    for item in history:
        # An output may name its tool in place of a call.
        call_id = item.get("call_id") if item.get("type") in OUTPUTS else None
        if call_id is not None and as_str(call_id) not in called:
            text = f"No tool call found for function call output with call_id {call_id}."
            yield ApiError(text, "input")


@rule(
    "responses",
    "A function_call has no output.",
    "A reply may hold several calls. Send a function_call_output for each `call_id`.",
)
def unanswered_function_call(view: View) -> Errors:
    history = _history(view)
    if any(map(is_reference, history)):
        return  # an item that we cannot see may be the output
    answered = {as_str(item.get("call_id")) for item in history if item.get("type") in OUTPUTS}
    for item in history:
        if item.get("type") in CALLS and as_str(item.get("call_id")) not in answered:
            yield ApiError(
                f"No tool output found for function call {item.get('call_id')}.", "input"
            )
