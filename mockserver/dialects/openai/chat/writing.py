"""Writing chat completions, with the real API's keys in the real API's order."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from typing import Any

from tooldrill.mockserver.dialects import tokens
from tooldrill.mockserver.dialects.openai import frames
from tooldrill.mockserver.dialects.openai.compatible import carried
from tooldrill.mockserver.dialects.openai.fields import LEGACY
from tooldrill.mockserver.model import Call, Reply, Request, Wire
from tooldrill.mockserver.support import ids, sse, values

_FINGERPRINT = "fp_7001d4111a"
_MOST_CHOICES = 128
_PADDING = ids.letters(15)


def finish_of(request: Request, reply: Reply) -> str:
    if reply.finish is not None:
        return reply.finish
    if not reply.calls or request.choice == "named":
        return "stop"
    return "function_call" if request.form is LEGACY else "tool_calls"


def render(request: Request, reply: Reply) -> Wire:
    if request.stream:
        return stream(request, reply, _deltas(request, reply))
    message: dict[str, Any] = {"role": "assistant", "content": reply.text}
    if reply.calls and request.form is LEGACY:
        message["function_call"] = _function(reply.calls[0], reply.calls[0].arguments)
    elif reply.calls:
        message["tool_calls"] = [_call(call, call.arguments) for call in reply.calls]
    message.update(refusal=reply.refusal, annotations=[], **carried(request))
    choice = {"message": message, "logprobs": None, "finish_reason": finish_of(request, reply)}
    return frames.plain(
        {
            "id": f"chatcmpl-{ids.letters(29)}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": request.model,
            "choices": [{"index": index, **choice} for index in _choices(request)],
            "usage": _usage(request, reply),
            "service_tier": "default",
            "system_fingerprint": _FINGERPRINT,
        }
    )


def _choices(request: Request) -> range:
    count = request.body.get("n")
    return range(count if type(count) is int and 1 <= count <= _MOST_CHOICES else 1)


def _function(call: Call, arguments: str) -> dict[str, str]:
    return {"name": call.name, "input" if call.custom else "arguments": arguments}


def _call(call: Call, arguments: str) -> dict[str, Any]:
    kind = "custom" if call.custom else "function"
    return {"id": call.id, "type": kind, kind: _function(call, arguments)}


def _usage(request: Request, reply: Reply) -> dict[str, Any]:
    used = tokens.usage(request, reply)
    return {
        "prompt_tokens": used.input,
        "completion_tokens": used.output,
        "total_tokens": used.input + used.output,
        "prompt_tokens_details": {"cached_tokens": used.cached, "audio_tokens": 0},
        "completion_tokens_details": {
            "reasoning_tokens": used.reasoning,
            "audio_tokens": 0,
            "accepted_prediction_tokens": 0,
            "rejected_prediction_tokens": 0,
        },
    }


def _deltas(request: Request, reply: Reply) -> Iterator[str]:
    """Write each delta as JSON text. There are many, so they are formatted and not built."""
    dumps, legacy = values.dumps, request.form is LEGACY
    opening = '"role":"assistant","content":null'
    if reply.refusal is not None:
        yield f'{{{opening},"refusal":""}}'
        for piece in sse.pieces(reply.refusal, reply.cuts):
            yield f'{{"refusal":{dumps(piece)}}}'
    elif reply.text is not None:
        yield '{"role":"assistant","content":"","refusal":null}'
        for piece in sse.pieces(reply.text, reply.cuts):
            yield f'{{"content":{dumps(piece)}}}'
    elif len(reply.calls) != 1:
        yield f"{{{opening}}}"
    for index, call in enumerate(reply.calls):
        if legacy:
            header = f'"function_call":{dumps(_function(call, ""))}'
            before, after = '{"function_call":{"arguments":', "}}"
        else:
            header = f'"tool_calls":[{dumps({"index": index, **_call(call, "")})}]'
            field = '"custom":{"input"' if call.custom else '"function":{"arguments"'
            before, after = f'{{"tool_calls":[{{"index":{index},{field}:', "}}]}"
        alone = len(reply.calls) == 1 and reply.text is None and reply.refusal is None
        yield f'{{{opening},{header},"refusal":null}}' if alone else f"{{{header}}}"
        for piece in sse.pieces(call.arguments, reply.cuts):
            yield f"{before}{dumps(piece)}{after}"


def _after_thinking(thinking: dict[str, Any], deltas: Iterable[str]) -> Iterator[str]:
    """Put reasoning first. A text comes in two fragments, so that an app must join them."""
    for key, value in thinking.items():
        first, *rest = (value[:8], value[8:]) if isinstance(value, str) else (value,)
        yield values.dumps({"role": "assistant", "content": None, key: first})
        yield from (values.dumps({key: piece}) for piece in rest)
    for delta in deltas:
        yield (
            delta.replace('{"role":"assistant",', "{", 1) if delta.startswith('{"role"') else delta
        )


def stream(request: Request, reply: Reply, deltas: Iterable[str]) -> Wire:
    """Write a stream of these deltas, and then the finish."""
    if thinking := carried(request):
        deltas = _after_thinking(thinking, deltas)
    options = values.as_dict(request.body.get("stream_options"))
    counted, padded = options.get("include_usage"), options.get("include_obfuscation") is not False
    head = (
        f'data: {{"id":"chatcmpl-{ids.letters(29)}","object":"chat.completion.chunk",'
        f'"created":{int(time.time())},"model":{values.dumps(request.model)},'
        f'"service_tier":"default","system_fingerprint":"{_FINGERPRINT}","choices":['
    )
    usage = ',"usage":null' if counted else ""
    finished = [("{}", values.dumps(finish_of(request, reply)))]
    choices = _choices(request)
    chunks = [
        f'{head}{{"index":{index},"delta":{delta},"logprobs":null,"finish_reason":{end}}}]{usage}'
        for delta, end in [(delta, "null") for delta in deltas] + finished
        for index in choices
    ]
    if counted:
        chunks.append(f'{head}],"usage":{values.dumps(_usage(request, reply))}')
    if padded:  # to one more than a multiple of 16, as the real API does
        chunks = [f'{c},"obfuscation":"{_PADDING[: (5 - len(c)) % 16]}"' for c in chunks]
    return frames.stream([*[values.encode(f"{chunk}}}\n\n") for chunk in chunks], sse.DONE])
