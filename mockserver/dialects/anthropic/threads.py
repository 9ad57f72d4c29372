"""Threads: conversations that the server holds. The Python SDK's tool runner uses them unasked."""

from __future__ import annotations

from typing import Any

from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.values import as_dict, as_list, as_str

from .reading import THINKING, Block

_Body = dict[str, Any]
_FIXED_FIELDS = ("system", "tools")  # those that only a thread's first request may have
_KEPT = 2000  # replies, so that a server that runs for days stays small


def repeated_fields(body: _Body) -> list[str]:
    """Return the fields of a request that its thread already holds."""
    goes_on = as_dict(body.get("thread")).get("type") == "continue"
    return list(filter(body.get, _FIXED_FIELDS)) if goes_on else []


class Threads:
    def __init__(self, partial: bool) -> None:
        self._by_reply: dict[str, _Body] = {}

    def whole(self, body: _Body) -> _Body:
        """Return the request with all that its thread holds put back in."""
        held = self._by_reply.get(as_str(as_dict(body.get("thread")).get("previous_message_id")))
        if held is None or not isinstance(body.get("messages"), list):
            return body
        messages = [*held["messages"], *body["messages"]]
        return {**held, **body, "messages": messages, "thread": {"type": "create"}}

    def keep(self, whole: _Body, reply_id: str, content: list[Block]) -> None:
        if as_dict(whole.get("thread")).get("type") != "create":
            return
        # What the server holds is its own, so none of it may break a rule.
        blocks = [_finished(block) for block in content if block.get("text") != ""]
        says = any(block.get("type") not in THINKING for block in blocks)
        turn = [{"role": "assistant", "content": blocks}] if says else []
        fixed = {key: whole[key] for key in _FIXED_FIELDS if key in whole}
        self._by_reply[reply_id] = {**fixed, "messages": [*as_list(whole.get("messages")), *turn]}
        if len(self._by_reply) > _KEPT:
            del self._by_reply[next(iter(self._by_reply))]


def _finished(block: Block) -> Block:
    rest = dict(block)
    if spelt := rest.pop("partial_json", ""):
        rest["input"] = as_dict(values.read(spelt))
    return rest
