"""Keeps frameworks from sending traces and telemetry of a drill to their makers."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

VARIABLES = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


@contextmanager
def off() -> Iterator[None]:
    """Switch tracing off in this process's libraries, which read those variables only once."""
    with _agents_sdk_off(), _langsmith_off():
        yield


def _agents_provider() -> Any:
    return getattr(sys.modules.get("agents.tracing.setup"), "GLOBAL_TRACE_PROVIDER", None)


@contextmanager
def _agents_sdk_off() -> Iterator[None]:
    # It has no public way to say "as the environment has it", so its flags are put back.
    provider = _agents_provider()
    flags = {k: v for k, v in getattr(provider, "__dict__", {}).items() if k.endswith("disabled")}
    if provider:
        provider.set_disabled(True)
    try:
        yield
    finally:
        if provider:
            vars(provider).update(flags)
        latest = _agents_provider()
        if latest is not provider and getattr(latest, "_env_disabled", None):
            latest._env_disabled = None  # it was made in the drill, and has read our variable


@contextmanager
def _langsmith_off() -> Iterator[None]:
    context: Any = sys.modules.get("langsmith._internal._context")
    if configured := getattr(context, "_GLOBAL_TRACING_ENABLED", None):
        context._GLOBAL_TRACING_ENABLED = False
    _forget_langsmiths_variables()
    try:
        yield
    finally:
        _forget_langsmiths_variables()
        if configured:
            context._GLOBAL_TRACING_ENABLED = configured


def _forget_langsmiths_variables() -> None:
    reader = getattr(sys.modules.get("langsmith.utils"), "get_env_var", None)
    if clear := getattr(reader, "cache_clear", None):
        clear()
