"""Every provider that an app could spend money on, whether or not a dialect serves it."""

from __future__ import annotations

from collections.abc import Collection

from . import PROVIDERS
from .provider import Provider


def _row(name: str, url: str, keys: str, urls: str = "", hosts: str = "") -> Provider:
    bearers = dict.fromkeys(keys.split(), ("authorization", "Bearer "))
    return Provider(name, f"https://{url}", tuple(urls.split()), bearers, hosts=(*hosts.split(),))


# A dialect's own provider takes the place of the row with its name.
_WITHOUT_DIALECT = (
    _row("cerebras", "api.cerebras.ai/v1", "CEREBRAS_API_KEY", "CEREBRAS_BASE_URL"),
    _row("cohere", "api.cohere.com", "CO_API_KEY COHERE_API_KEY", "CO_API_URL", "api.cohere.ai"),
    _row(
        "dashscope",
        "dashscope.aliyuncs.com/compatible-mode/v1",
        "DASHSCOPE_API_KEY",
        "DASHSCOPE_API_BASE",
        "dashscope-*.aliyuncs.com",
    ),
    _row("deepinfra", "api.deepinfra.com/v1/openai", "DEEPINFRA_API_KEY", "DEEPINFRA_API_BASE"),
    _row("deepseek", "api.deepseek.com", "DEEPSEEK_API_KEY", "DEEPSEEK_API_BASE DEEPSEEK_BASE_URL"),
    _row(
        "fireworks",
        "api.fireworks.ai/inference/v1",
        "FIREWORKS_API_KEY FIREWORKS_AI_API_KEY",
        "FIREWORKS_API_BASE",
    ),
    _row("groq", "api.groq.com/openai/v1", "GROQ_API_KEY", "GROQ_BASE_URL GROQ_API_BASE"),
    _row(
        "kimi",
        "api.moonshot.ai/v1",
        "MOONSHOT_API_KEY MOONSHOTAI_API_KEY",
        "MOONSHOT_API_BASE",
        "api.moonshot.cn",
    ),
    _row(
        "mistral",
        "api.mistral.ai/v1",
        "MISTRAL_API_KEY CODESTRAL_API_KEY",
        "MISTRAL_BASE_URL MISTRAL_API_BASE",
        "codestral.mistral.ai",
    ),
    _row(
        "openrouter",
        "openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        "OPENROUTER_BASE_URL OPENROUTER_API_BASE",
    ),
    _row(
        "perplexity",
        "api.perplexity.ai",
        "PERPLEXITY_API_KEY PERPLEXITYAI_API_KEY PPLX_API_KEY",
        "PERPLEXITY_BASE_URL PERPLEXITY_API_BASE",
    ),
    _row("sambanova", "api.sambanova.ai/v1", "SAMBANOVA_API_KEY", "SAMBANOVA_API_BASE"),
    _row(
        "together",
        "api.together.xyz/v1",
        "TOGETHER_API_KEY TOGETHER_AI_API_KEY TOGETHERAI_API_KEY",
        "TOGETHER_BASE_URL TOGETHER_API_BASE",
        "api.together.ai",
    ),
    _row("vercel", "ai-gateway.vercel.sh/v1", "AI_GATEWAY_API_KEY VERCEL_AI_GATEWAY_API_KEY"),
    _row("xai", "api.x.ai/v1", "XAI_API_KEY GROK_API_KEY", "XAI_API_BASE"),
    _row("zai", "api.z.ai/api/paas/v4", "ZAI_API_KEY ZHIPUAI_API_KEY", "", "open.bigmodel.cn"),
)

# A route of OpenAI's, Anthropic's or Gemini's API has one of these in its path.
_RESOURCES = frozenset(
    """
    assistants audio batches cachedContents chat chatkit complete completions containers
    content_provenance_checks conversations embeddings evals fileSearchStores files fine_tuning
    images messages models moderations organization organizations projects realtime rerank
    responses skills threads tunedModels uploads vector_stores videos
    """.split()
)


def has_route(method: str, path: str) -> bool:
    """Whether some provider may have this route. Any other request is a probe."""
    return method not in ("HEAD", "OPTIONS") and not _RESOURCES.isdisjoint(path.split("/"))


def providers() -> dict[str, Provider]:
    """By name."""
    return {provider.name: provider for provider in (*_WITHOUT_DIALECT, *PROVIDERS)}


def named(names: Collection[str]) -> list[Provider]:
    return [provider for name, provider in providers().items() if name in names]


def own_url(provider: Provider, base_url: str) -> str:
    """Ours, for its clients. A provider that only copies a dialect is told apart by the path."""
    return (
        base_url if provider in PROVIDERS else f"{base_url.removesuffix('/v1')}/{provider.name}/v1"
    )


def owning(host: str) -> Provider | None:
    """The provider whose real API is at this host."""
    return next((provider for provider in providers().values() if provider.owns(host)), None)
