"""The sampling options `temperature`, `top_p` and `top_k`, and what rules them out."""

from __future__ import annotations

from tooldrill.mockserver.dialects.rules import Errors, rule
from tooldrill.mockserver.model import ApiError

from . import models, thinking
from .view import View

_WHILE_THINKING = "when thinking is enabled or in adaptive mode."


def _number(view: View, key: str, default: float) -> float:
    value = view.body.get(key)
    return value if isinstance(value, int | float) else default


def _is_fixed(view: View) -> bool:
    return models.is_from(view.request.model, models.REFUSES_SAMPLING_OPTIONS)


@rule("`temperature` is not between 0 and 1.", "Anthropic's range is half of OpenAI's.")
def temperature_range(view: View) -> Errors:
    if not 0 <= _number(view, "temperature", 1) <= 1:
        yield ApiError("temperature: range: 0..1")


@rule(
    "`temperature`, `top_p` or `top_k` is not at its default, on a model from 4.7 on.",
    "Leave these options out. Some libraries send a `temperature` unless you set it to null.",
)
def sampling_unsupported(view: View) -> Errors:
    changed = {
        "temperature": _number(view, "temperature", 1) != 1,
        "top_p": _number(view, "top_p", 1) < 0.99,
        "top_k": view.body.get("top_k") is not None,
    }
    for key in filter(changed.get, changed if _is_fixed(view) else ()):
        yield ApiError(f"`{key}` is deprecated for this model.")


@rule(
    "Thinking is on, and `temperature` is not 1, `top_p` is under 0.95, or `top_k` is set.",
    "Leave these options out of a request that asks for thinking.",
)
def sampling_with_thinking(view: View) -> Errors:
    if thinking.mode(view.request) not in ("enabled", "adaptive") or _is_fixed(view):
        return
    if _number(view, "temperature", 1) != 1:
        yield ApiError(f"`temperature` may only be set to 1 {_WHILE_THINKING}")
    if _number(view, "top_p", 1) < 0.95:
        yield ApiError(f"`top_p` must be greater than or equal to 0.95 or unset {_WHILE_THINKING}")
    if view.body.get("top_k") is not None:
        yield ApiError(f"`top_k` must be unset {_WHILE_THINKING}")


@rule("Both `temperature` and `top_p` are sent, to a model from 4.1 on.", "Send only one of them.")
def temperature_with_top_p(view: View) -> Errors:
    has_both = all(view.body.get(key) is not None for key in ("temperature", "top_p"))
    applies = models.is_from(view.request.model, models.REFUSES_TEMPERATURE_WITH_TOP_P)
    if has_both and applies and not _is_fixed(view):
        yield ApiError(
            "`temperature` and `top_p` cannot both be specified for this model. Please use only "
            "one."
        )
