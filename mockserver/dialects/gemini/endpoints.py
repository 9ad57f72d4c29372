"""Gemini's endpoints that need no script: token counts, embeddings and the list of models."""

from __future__ import annotations

import re
from typing import Any

from tooldrill.mockserver.dialects import tokens, vectors
from tooldrill.mockserver.model import ApiError, Incoming, Wire
from tooldrill.mockserver.support import values
from tooldrill.mockserver.support.values import as_dict, as_str, dicts

from . import frames, proto, reading

_MODELS = ("gemini-2.5-flash", "gemini-2.5-pro", "gemini-3-flash-preview", "gemini-3-pro-preview")
_MODELS_PATH = re.compile(r"/models(?:/([^/:]+))?/?$")
_SIZES = {"text-embedding-004": 768, "embedding-001": 768}
_USUAL_SIZE = 3072


def answer(incoming: Incoming) -> Wire | None:
    if incoming.method == "GET":
        return _models(incoming.path)
    model, _, method = incoming.path.rpartition("/")[2].rpartition(":")
    body = proto.fields(values.loaded(incoming.body))
    if method == "countTokens":
        whole = as_dict(body.get("generate_content_request")) or body
        count = tokens.estimate(reading.parse(model, whole))
        details = [{"modality": "TEXT", "tokenCount": count}]
        return frames.plain({"totalTokens": count, "promptTokensDetails": details})
    if method == "embedContent":
        return _embeddings(model, [body], batch=False)
    if method == "batchEmbedContents":
        return _embeddings(model, proto.repeated(body.get("requests")), batch=True)
    return None


def _embeddings(model: str, requests: list[Any], *, batch: bool) -> Wire:
    largest, found = _SIZES.get(model, _USUAL_SIZE), []
    for request in map(proto.fields, requests or [{}]):
        options = request | proto.fields(request.get("embed_content_config"))
        size = options.get("output_dimensionality", largest)
        parts = dicts(proto.repeated(as_dict(request.get("content")).get("parts")))
        if not parts or type(size) is not int or not 1 <= size <= largest:
            message = f"Give a content with parts, and from 1 to {largest} dimensions."
            return frames.render_error(ApiError(message))
        text = "\n".join(as_str(part.get("text")) or values.dumps(part) for part in parts)
        found.append({"values": vectors.embedding(text, size)})
    return frames.plain({"embeddings": found} if batch else {"embedding": found[0]})


def _models(path: str) -> Wire | None:
    """Answer with the list of models, or with any one model that is asked for."""
    if not (found := _MODELS_PATH.search(path)):
        return None
    models = [
        {
            "name": f"models/{name}",
            "displayName": name,
            "inputTokenLimit": 1048576,
            "outputTokenLimit": 65536,
            "supportedGenerationMethods": ["generateContent", "countTokens"],
        }
        for name in ([found[1]] if found[1] else _MODELS)
    ]
    return frames.plain(models[0] if found[1] else {"models": models})
