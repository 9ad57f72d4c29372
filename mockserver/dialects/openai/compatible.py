"""The servers that copy chat completions, each as a row of how it differs from OpenAI."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Compatible:
    name: str  # as `--provider` takes it
    title: str


ROWS = (
    Compatible("deepseek", "DeepSeek"),
    Compatible("kimi", "Kimi"),
    Compatible("mistral", "Mistral"),
    Compatible("groq", "Groq"),
    Compatible("openrouter", "OpenRouter"),
    Compatible("vllm", "vLLM"),
    Compatible("llama.cpp", "llama.cpp"),
    Compatible("ollama", "Ollama"),
)
COMPATIBLE = {row.name: row for row in ROWS}
_OTHER_NAMES = {"moonshot": "kimi", "llamacpp": "llama.cpp"}


def provider_named(given: object) -> str:
    """The name as the table has it, or "openai". Raises ValueError with the choices."""
    name = str(given).lower().replace("-", "").replace("_", "")
    name = _OTHER_NAMES.get(name, name)
    if name not in (*COMPATIBLE, "openai"):
        raise ValueError(
            f"{given!r} is not an OpenAI-compatible server that tooldrill knows. They are "
            f"{', '.join(COMPATIBLE)} and openai. Other APIs are told apart by their paths, and "
            "need no naming."
        )
    return name
