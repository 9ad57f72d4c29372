"""The servers that copy chat completions, each as a row of how it differs from OpenAI.

Rules and faults are named here, and defined in `chat/server_rules.py` and the tables of faults.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from tooldrill.mockserver.faults.fault import Fault
from tooldrill.mockserver.model import ApiError, Request
from tooldrill.mockserver.support.values import as_dict

# Seen in a recording of the server, told alike by several users, or thin: one report, or a guess.
Evidence = Literal["recorded", "reported", "thin"]


@dataclass(frozen=True, slots=True)
class Added:
    """A rule of the server's own. On thin evidence it only warns."""

    rule: str
    evidence: Evidence
    error: ApiError  # a `{}` in its message takes what the rule found
    models: str = ""  # a pattern for the models that have it


@dataclass(frozen=True, slots=True)
class Reworded:
    """The server's words for a breach of OpenAI's rules."""

    rules: tuple[str, ...]
    error: ApiError
    after_user: bool = False  # only where a result follows a user's message


@dataclass(frozen=True, slots=True)
class Thinking:
    """What replies carry for the app to send back, unless the request turns thinking off."""

    key: str
    value: Any
    switches: Mapping[str, object]  # by dotted path, a value that turns it off
    off_by_default: str = ""  # a pattern for the models that think only when they are asked to

    def is_on(self, request: Request) -> bool:
        asked = False
        for path, off in self.switches.items():
            outer, _, key = path.rpartition(".")
            given = (as_dict(request.body.get(outer)) if outer else request.body).get(key)
            if given == off:
                return False
            asked = asked or given is not None
        return asked or not (self.off_by_default and re.search(self.off_by_default, request.model))


@dataclass(frozen=True, slots=True)
class Compatible:
    name: str  # as `--provider` takes it
    title: str
    adds: tuple[Added, ...] = ()  # of two with one rule, the first for the model counts
    lacks: tuple[str, ...] = ()  # OpenAI's rules that it is known not to have
    rewords: tuple[Reworded, ...] = ()
    thinking: Thinking | None = None
    faults: Mapping[str, Evidence] = field(default_factory=dict)

    def added(self, rule: str, model: str) -> Added | None:
        fitting = (a for a in self.adds if a.rule == rule and re.search(a.models, model, re.I))
        return next(fitting, None)


# These compare keys with OpenAI's description, and every server has keys of its own.
LACKED_BY_ALL = ("unknown_parameter", "unknown_field", "tools_with_reasoning", "long_description")
# A loop that breaks these is broken anywhere. OpenAI's other rules are its own, and only warn.
KEPT_BY_ALL = frozenset(
    """
    missing_call_id missing_function_name orphan_result unknown_call_id duplicate_result
    unanswered_call orphan_output unanswered_function_call invalid_call_id incomplete_call
    empty_call_name arguments_not_string content_not_string content_not_parts output_not_string
    invalid_messages empty_messages invalid_input invalid_tool wrong_type context_length
    previous_response_not_found
    """.split()
)

_THOUGHT = "Let me work out what comes next."
_REASONING_CONTENT = Thinking(
    "reasoning_content", _THOUGHT, {"thinking.type": "disabled", "reasoning_effort": "none"}
)
_REASONING_DETAILS = Thinking(
    "reasoning_details",
    [{"type": "reasoning.encrypted", "data": "dG9vbGRyaWxs", "format": "unknown", "index": 0}],
    {
        "reasoning.enabled": False,
        "reasoning.exclude": True,
        "reasoning.effort": "none",
        "reasoning_effort": "none",
    },
)
_DETAILS = "Gemini models require OpenRouter reasoning details to be preserved in each request."


def _deepseek(message: str) -> ApiError:
    return ApiError(message, code="invalid_request_error")


ROWS = (
    Compatible(
        "deepseek",
        "DeepSeek",
        adds=(
            Added(
                "reasoning_content_dropped",
                "reported",
                _deepseek(
                    "The `reasoning_content` in the thinking mode must be passed back to the API."
                ),
            ),
            Added(
                "choice_while_thinking",
                "recorded",
                _deepseek("Thinking mode does not support this tool_choice"),
            ),
        ),
        lacks=("reasoning_status", "reasoning_alone"),
        thinking=replace(_REASONING_CONTENT, off_by_default="deepseek-chat"),
    ),
    Compatible(
        "kimi",
        "Kimi",
        adds=(
            Added(
                "reasoning_content_dropped",
                "reported",
                ApiError(
                    "thinking is enabled but reasoning_content is missing in assistant tool call "
                    "message at index {}"
                ),
            ),
        ),
        lacks=("long_call_id",),
        thinking=replace(_REASONING_CONTENT, off_by_default=r"moonshot-v1|kimi-k2-(\d|turbo)"),
        faults={"named_ids": "thin"},
    ),
    Compatible(
        "mistral",
        "Mistral",
        adds=(
            Added(
                "assistant_last",
                "thin",
                ApiError(
                    "Expected last role User or Tool (or Assistant with prefix True) for serving "
                    "but got assistant"
                ),
            ),
        ),
        lacks=("empty_tool_calls", "invalid_tool", "invalid_value", "past_limit"),
        rewords=(
            Reworded(
                ("unanswered_call", "orphan_result"),
                ApiError(
                    "Unexpected role 'tool' after role 'user'",
                    code="3230",
                    type="invalid_request_message_order",
                ),
                after_user=True,
            ),
            Reworded(
                ("unanswered_call", "duplicate_result"),
                ApiError("Not the same number of function calls and responses"),
            ),
        ),
        faults={"late_name": "thin"},
    ),
    Compatible(
        "groq", "Groq", faults={"tool_use_failed": "recorded", "tool_not_called": "recorded"}
    ),
    Compatible(
        "openrouter",
        "OpenRouter",
        adds=(
            Added(
                "reasoning_details_dropped",
                "reported",
                ApiError(
                    "Provider returned error",
                    details={"code": 400, "metadata": {"raw": _DETAILS}},
                ),
                models=r"gemini-(?![12]\b)\d",
            ),
            Added(
                "reasoning_details_dropped",
                "thin",
                ApiError(f"messages[{{}}] has lost its `reasoning_details`. {_DETAILS}"),
            ),
        ),
        lacks=("invalid_value", "long_call_id", "misplaced_image", "strict_open_object"),
        thinking=_REASONING_DETAILS,
        faults={"keep_alive": "recorded", "error_in_200": "reported", "finish_error": "thin"},
    ),
    Compatible(
        "vllm",
        "vLLM",
        adds=(
            Added("broken_arguments_echoed", "reported", ApiError("{}")),
            Added(
                "user_after_result",
                "thin",  # well reported, but a server's operator names its models freely
                ApiError("Unexpected role 'user' after role 'tool'"),
                models="[sx]tral",
            ),
        ),
        faults={"index_twice": "thin"},
    ),
    Compatible(
        "llama.cpp",
        "llama.cpp",
        adds=tuple(
            Added(
                rule,
                "reported",
                ApiError(
                    "Failed to parse tool call arguments as JSON: {}",
                    status=500,
                    type="server_error",
                ),
            )
            for rule in ("broken_arguments_echoed", "empty_arguments_echoed")
        ),
        faults={"raw_newline": "reported"},
    ),
    Compatible(
        "ollama",
        "Ollama",
        adds=tuple(
            Added(rule, "thin", ApiError("invalid tool call arguments"))
            for rule in ("broken_arguments_echoed", "empty_arguments_echoed")
        ),
        faults={"raw_newline": "reported", "index_always_zero": "thin"},
    ),
    Compatible("other", "another server"),
)
COMPATIBLE = {row.name: row for row in ROWS}
_OTHER_NAMES = {"moonshot": "kimi", "llamacpp": "llama.cpp"}


def provider_named(given: object) -> str:
    """Return a server's name as the table has it. Raises ValueError with the choices."""
    name = str(given).lower().replace("-", "").replace("_", "")
    name = _OTHER_NAMES.get(name, name)
    if name not in (*COMPATIBLE, "openai"):
        raise ValueError(
            f"{given!r} is not an OpenAI-compatible server that tooldrill knows. They are "
            f"{', '.join(COMPATIBLE)} and openai. Other APIs are told apart by their paths, and "
            "need no naming."
        )
    return name


def carried(request: Request) -> dict[str, Any]:
    """Return the keys that the server adds to its reply, which it does only while thinking."""
    row = COMPATIBLE.get(request.provider)
    if row and row.thinking and row.thinking.is_on(request):
        return {row.thinking.key: row.thinking.value}
    return {}


def at_provider(fault: Fault, provider: str) -> Fault:
    """Make a server's own fault a default drill. On thin evidence, that drill only warns."""
    row = COMPATIBLE.get(provider)
    if row and fault.name in row.faults:
        return replace(fault, default=True, elsewhere=row.faults[fault.name] == "thin")
    return fault
