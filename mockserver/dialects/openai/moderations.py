"""Moderations, in which nothing is flagged."""

from __future__ import annotations

from typing import Any

from tooldrill.mockserver.model import ApiError, Wire
from tooldrill.mockserver.support import ids, values

from . import frames

_CATEGORIES = """harassment harassment/threatening hate hate/threatening illicit illicit/violent
self-harm self-harm/intent self-harm/instructions sexual sexual/minors violence
violence/graphic""".split()
_HARMLESS = {
    "flagged": False,
    "categories": dict.fromkeys(_CATEGORIES, False),
    "category_scores": dict.fromkeys(_CATEGORIES, 1e-06),
    "category_applied_input_types": {category: ["text"] for category in _CATEGORIES},
}


def answer(body: dict[str, Any]) -> Wire:
    if (given := body.get("input")) is None:
        message = "Missing required parameter: 'input'."
        return frames.render_error(ApiError(message, "input", "missing_required_parameter"))
    # A list of texts gets a result for each. A list of parts is one input.
    texts = [text for text in values.as_list(given) if isinstance(text, str)]
    return frames.plain(
        {
            "id": f"modr-{ids.hexadecimal(32)}",
            "model": values.as_str(body.get("model")) or "omni-moderation-latest",
            "results": [_HARMLESS] * max(1, len(texts)),
        }
    )
