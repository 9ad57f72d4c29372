"""The faults that only the Responses API has, or has in a form of its own."""

from __future__ import annotations

from dataclasses import replace

from tooldrill.mockserver.dialects.openai import frames
from tooldrill.mockserver.dialects.openai.broken_streams import beginning, broken_streams, ending_in
from tooldrill.mockserver.dialects.openai.http_faults import SERVER_ERROR
from tooldrill.mockserver.faults import failures
from tooldrill.mockserver.faults.fault import Fault, changed, with_json
from tooldrill.mockserver.faults.odd_replies import with_text
from tooldrill.mockserver.model import Reply, Request, Wire
from tooldrill.mockserver.support import sse

_ERROR = {**frames.envelope(SERVER_ERROR)["error"], "code": "server_error"}


def _response_failed(request: Request, reply: Reply, wire: Wire) -> Wire:
    begun = beginning(wire)
    response = next(sse.events(begun[0]))["response"]
    response.update(
        status="failed", error={"code": "server_error", "message": SERVER_ERROR.message}
    )
    event = {"type": "response.failed", "response": response, "sequence_number": len(begun)}
    return frames.stream([*begun, frames.frame(event)])


TABLE = [
    Fault(
        "text_after_calls",
        "Text follows the calls.",
        "harmless",
        "turn",
        needs=with_json,
        reply=with_text(last=True),
    ),
    Fault(
        "reasoning_item",
        "A reasoning item comes first, whatever the model, and must be sent back.",
        "harmless",
        "turn",
        needs=with_json,
        needs_calls=0,
        reply=changed(reasoning=True),
    ),
    *broken_streams(lambda sent: {"error": _ERROR, "type": "error", "sequence_number": sent}),
    replace(
        failures.stream_failure(
            "stream_error_flat",
            "An error event comes in mid-stream, in the flat form of the SDK's types.",
            default=False,
        ),
        says=SERVER_ERROR.message,
        needs=with_json,
        wire=ending_in(lambda sent: {**_ERROR, "type": "error", "sequence_number": sent}),
    ),
    replace(
        failures.stream_failure("response_failed", "The stream ends in `response.failed`."),
        needs=with_json,
        wire=_response_failed,
        says=SERVER_ERROR.message,
    ),
]
