"""OpenAI's endpoint for embeddings."""

from __future__ import annotations

import base64
import struct
from typing import Any

from tooldrill.mockserver.dialects import tokens, vectors
from tooldrill.mockserver.model import ApiError, Wire
from tooldrill.mockserver.support import values

from . import frames

_SIZES = {"text-embedding-3-small": 1536, "text-embedding-3-large": 3072}
_USUAL_SIZE, _LARGEST_SIZE = 1536, 8192
_MOST_INPUTS = 2048

_Input = str | list[int]  # text, or its tokens


def answer(body: dict[str, Any], deployment: str) -> Wire:
    model = values.as_str(body.get("model")) or deployment
    inputs, size = _inputs(body.get("input")), body.get("dimensions")
    if error := _refusal(model, inputs, size):
        return frames.render_error(error)
    packed = body.get("encoding_format") == "base64"
    data = []
    for index, each in enumerate(inputs):
        floats = vectors.embedding(each, size or _SIZES.get(model, _USUAL_SIZE))
        layout = struct.Struct(f"<{len(floats)}f")
        raw = layout.pack(*floats)
        vector = base64.b64encode(raw).decode() if packed else layout.unpack(raw)
        data.append({"object": "embedding", "index": index, "embedding": vector})
    used = sum(tokens.count(each) if isinstance(each, str) else len(each) for each in inputs)
    usage = {"prompt_tokens": used, "total_tokens": used}
    return frames.plain({"object": "list", "data": data, "model": model, "usage": usage})


def _inputs(given: Any) -> list[_Input]:
    """Return the texts to embed, or none if any of them is not valid."""

    def is_one(value: Any) -> bool:
        are_tokens = isinstance(value, list) and all(type(token) is int for token in value)
        return bool(value) and (isinstance(value, str) or are_tokens)

    if is_one(given):
        return [given]
    return given if isinstance(given, list) and all(map(is_one, given)) else []


def _refusal(model: str, inputs: list[_Input], size: Any) -> ApiError | None:
    if not model:
        return ApiError("you must provide a model parameter")
    if not 0 < len(inputs) <= _MOST_INPUTS:
        return ApiError(
            "'$.input' is invalid. Please check the API reference: "
            "https://platform.openai.com/docs/api-reference."
        )
    largest = _SIZES.get(model, _LARGEST_SIZE)
    if size is not None and (type(size) is not int or not 1 <= size <= largest):
        return ApiError(f"Invalid value for 'dimensions'. Must be from 1 to {largest}.")
    return None
