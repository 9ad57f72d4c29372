"""Writing generateContent's replies, with the real API's keys in the real API's order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tooldrill.mockserver.dialects import tokens
from tooldrill.mockserver.model import Reply, Request, Wire
from tooldrill.mockserver.support import ids, sse, values

from . import frames, models, proto, signatures
from .reading import ContentRequest

Parts = list[dict[str, Any]]
Candidate = dict[str, Any]

MALFORMED = "MALFORMED_FUNCTION_CALL"
_REASONS = {None: "STOP", "stop": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}
_THOUGHT = "**Planning the next step**\n\nI am working out what the user needs.\n"
_RATING = {"category": "HARM_CATEGORY_DANGEROUS_CONTENT", "probability": "HIGH", "blocked": True}
_MOST_CANDIDATES = 8


def render(request: Request, reply: Reply) -> Wire:
    if request.stream:
        return written(request, reply, streamed(request, reply))
    said = [{"text": reply.text, **_answer_signature(request, reply)}] if reply.text else []
    parts = [*_thoughts(request, reply), *said, *call_parts(request, reply)]
    return written(request, reply, [_last(parts, reply)])


def streamed(request: Request, reply: Reply) -> list[Candidate]:
    """Split a reply into chunks. From Gemini 3 on, the finish has a chunk of its own."""
    parts = [*opening(request, reply), *call_parts(request, reply)]
    if parts and models.finishes_in_own_chunk(request.model):
        parts.append({"text": "", **_answer_signature(request, reply)})
    return [*(candidate([part]) for part in parts[:-1]), _last(parts[-1:], reply)]


def _answer_signature(request: Request, reply: Reply) -> dict[str, str]:
    """Sign a reply that has no call. The signature goes on its last part."""
    signed = not reply.calls and models.signs_answers(request.model)
    return {"thoughtSignature": signatures.new()} if signed else {}


def opening(request: Request, reply: Reply) -> Parts:
    """Return the parts of a stream that come before any call."""
    pieces = sse.pieces(reply.text or "", reply.cuts)
    return [*_thoughts(request, reply), *({"text": piece} for piece in pieces)]


def _config(request: Request) -> dict[str, Any]:
    return proto.fields(proto.fields(request.body).get("generation_config"))


def _thoughts(request: Request, reply: Reply) -> Parts:
    asked = proto.fields(_config(request).get("thinking_config")).get("include_thoughts")
    shown = asked is True and (reply.text or reply.calls)
    return [{"text": _THOUGHT, "thought": True}] if shown else []


def call_parts(request: Request, reply: Reply) -> Parts:
    parts: Parts = []
    for call in reply.calls:
        function = {"name": call.name, "args": values.as_dict(values.read(call.arguments))}
        parts.append({"functionCall": {**function, "id": call.id} if call.id else function})
    if parts and models.signs_calls(request.model):
        parts[0]["thoughtSignature"] = signatures.new()
    return parts


def candidate(parts: Parts) -> Candidate:
    return {"content": {"parts": parts, "role": "model"} if parts else {"role": "model"}}


def _last(parts: Parts, reply: Reply) -> Candidate:
    """Make the candidate that says why the reply ends."""
    if reply.refusal is not None:
        return {"finishReason": "PROHIBITED_CONTENT", "finishMessage": reply.refusal}
    reason = _REASONS.get(reply.finish, reply.finish)
    last = {**candidate(parts), "finishReason": reason}
    if not parts and reason not in ("STOP", "MAX_TOKENS"):
        last["content"] = {}
    if reason == "SAFETY":
        last["safetyRatings"] = [_RATING]
    elif reason == MALFORMED:
        last["finishMessage"] = "Malformed function call: print(default_api."
    elif reason == "STOP" and reply.calls:
        last["finishMessage"] = "Model generated function call(s)."
    return last


def written(request: Request, reply: Reply, candidates: Sequence[Candidate]) -> Wire:
    """Write a chunk for each candidate. A plain reply has only one."""
    count = _config(request).get("candidate_count")
    copies = range(count if type(count) is int and 1 <= count <= _MOST_CANDIDATES else 1)
    bodies = [{"candidates": [{**each, "index": i} for i in copies]} for each in candidates]
    return with_usage(request, reply, bodies)


def with_usage(request: Request, reply: Reply, bodies: Sequence[dict[str, Any]]) -> Wire:
    rest = {
        "usageMetadata": _usage(request, reply),
        "modelVersion": request.model,
        "responseId": ids.letters(23),
    }
    chunks = [body | rest for body in bodies]
    if not request.stream:
        return frames.plain(chunks[-1])
    return frames.stream(chunks, as_array=is_array(request))


def is_array(request: Request) -> bool:
    return isinstance(request, ContentRequest) and request.as_array


def _usage(request: Request, reply: Reply) -> dict[str, Any]:
    """Count tokens as Gemini does: thoughts apart from the candidates, and with no zeros."""
    used = tokens.usage(request, reply)
    counts = {
        "promptTokenCount": used.input,
        "candidatesTokenCount": used.output - used.reasoning,
        "totalTokenCount": used.input + used.output,
        "cachedContentTokenCount": used.cached,
        "promptTokensDetails": [{"modality": "TEXT", "tokenCount": used.input}],
        "thoughtsTokenCount": used.reasoning,
        "serviceTier": "standard",
    }
    return {name: count for name, count in counts.items() if count}
