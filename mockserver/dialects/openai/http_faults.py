"""Errors about the account, the load and the server, in the real API's words."""

from __future__ import annotations

from tooldrill.mockserver.dialects import tokens
from tooldrill.mockserver.faults import failures
from tooldrill.mockserver.faults.fault import Fault, with_json
from tooldrill.mockserver.model import ApiError, Request

from . import frames
from .rules.context_limit import overflow

_SITE = "https://platform.openai.com"
_LIMITS = f"Visit {_SITE}/account/rate-limits to learn more."
_PER_MINUTE = "in organization org-tooldrill on tokens per min (TPM): Limit 30000"

SERVER_ERROR = ApiError(
    "The server had an error while processing your request. Sorry about that!",
    status=500,
    type="server_error",
)


def _rate_limit(request: Request, wait: float) -> ApiError:
    delay = f"{wait:g}s" if wait else "1ms"
    message = (
        f"Rate limit reached for {request.model} {_PER_MINUTE}, Used 30000, Requested "
        f"{tokens.estimate(request)}. Please try again in {delay}. {_LIMITS}"
    )
    return ApiError(message, None, "rate_limit_exceeded", 429, "tokens", wait=wait)


def _too_large(request: Request) -> ApiError:
    message = (
        f"Request too large for {request.model} {_PER_MINUTE}, Requested 31000. The input or "
        f"output tokens must be reduced in order to run successfully. {_LIMITS}"
    )
    return ApiError(message, None, "rate_limit_exceeded", 429, "tokens")


TABLE = [
    *failures.rate_limits(_rate_limit),
    failures.worded(failures.SERVER_ERROR, SERVER_ERROR),
    failures.worded(
        failures.http_failure(
            "invalid_content", "500: the server rejected what the model wrote.", retryable=True
        ),
        ApiError(
            "The model produced invalid content. Consider modifying your prompt if you are seeing "
            "this error persistently.",
            status=500,
            type="model_error",
        ),
    ),
    failures.worded(
        failures.OVERLOADED,
        ApiError(
            "Our servers are currently overloaded. Please try again later.",
            code="server_is_overloaded",
            status=503,
            type="service_unavailable_error",
        ),
    ),
    failures.worded(
        failures.http_failure("request_too_large", "429: this one request is over the limit."),
        _too_large,
    ),
    failures.worded(
        failures.http_failure("quota", "429: the quota is spent."),
        ApiError(
            "You exceeded your current quota, please check your plan and billing details. For more "
            "information on this error, read the docs: "
            f"{_SITE}/docs/guides/error-codes/api-errors.",
            code="insufficient_quota",
            status=429,
            type="insufficient_quota",
        ),
    ),
    failures.worded(
        failures.http_failure("no_credits", "429: the account has no credits."),
        ApiError(
            "You have no credits remaining. Add credits to continue using the API at "
            f"{_SITE}/settings/organization/billing/.",
            code="credit_balance_exhausted",
            status=429,
            type="insufficient_quota",
        ),
    ),
    failures.worded(
        failures.BAD_KEY,
        ApiError(
            "Incorrect API key provided: sk-tooldr****rill. You can find your API key at "
            f"{_SITE}/account/api-keys.",
            code="invalid_api_key",
            status=401,
        ),
    ),
    failures.worded(
        failures.CONTEXT_OVERFLOW,
        lambda request: overflow(request, max(1, tokens.estimate(request) - 1)),
    ),
    Fault(
        "error_in_200",
        "A gateway answers 200 with an error for a body.",
        "failure",
        "http",
        needs=with_json,
        needs_calls=0,
        wire=lambda *_: frames.plain({"error": {"code": 502, "message": "The provider is busy."}}),
    ),
]
