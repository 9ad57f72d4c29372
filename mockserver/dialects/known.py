"""Every provider that an app could spend money on, whether or not a dialect serves it."""

from __future__ import annotations

from collections.abc import Collection

from . import PROVIDERS
from .provider import Provider


def _row(name: str, url: str, keys: str, urls: str = "", hosts: str = "") -> Provider:
    bearers = dict.fromkeys(keys.split(), ("authorization", "Bearer "))
    return Provider(name, f"https://{url}", tuple(urls.split()), bearers, hosts=(*hosts.split(),))


def _cloud(name: str, hosts: str, keys: str, urls: str) -> Provider:
    """Declare a provider whose clients have other ways to sign in, which an empty key stops."""
    first, *others = hosts.split()
    url_variables, key_variables = tuple(urls.split()), tuple(keys.split())
    return Provider(
        name, f"https://{first}", url_variables, {}, hosts=(*others,), other_keys=key_variables
    )


# A dialect's own provider takes the place of the row with its name.
_WITHOUT_DIALECT = (
    _cloud(
        "bedrock",
        "bedrock-runtime.us-east-1.amazonaws.com bedrock-runtime*.amazonaws.com "
        "bedrock-mantle.*.api.aws aws-external-anthropic.*.api.aws",
        "AWS_BEARER_TOKEN_BEDROCK ANTHROPIC_AWS_API_KEY BEDROCK_MANTLE_API_KEY",
        "ANTHROPIC_BEDROCK_BASE_URL ANTHROPIC_BEDROCK_MANTLE_BASE_URL ANTHROPIC_AWS_BASE_URL "
        "AWS_BEDROCK_RUNTIME_ENDPOINT AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
    ),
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
    _cloud(
        "foundry",
        "models.inference.ai.azure.com *.inference.ai.azure.com *.services.ai.azure.com "
        "*.models.ai.azure.com *.cognitiveservices.azure.com",
        "ANTHROPIC_FOUNDRY_API_KEY ANTHROPIC_FOUNDRY_AUTH_TOKEN AZURE_AI_API_KEY",
        "ANTHROPIC_FOUNDRY_BASE_URL AZURE_AI_API_BASE",
    ),
    _row("groq", "api.groq.com/openai/v1", "GROQ_API_KEY", "GROQ_BASE_URL GROQ_API_BASE"),
    # HF_TOKEN stays, since an app needs it to download its own models.
    _cloud(
        "huggingface",
        "router.huggingface.co api-inference.huggingface.co *.endpoints.huggingface.cloud",
        "HUGGINGFACE_API_KEY",
        "",
    ),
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
    _cloud("ollama_cloud", "ollama.com", "OLLAMA_API_KEY", ""),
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
    """Say whether some provider may have this route. Any other request is a probe."""
    return method not in ("HEAD", "OPTIONS") and not _RESOURCES.isdisjoint(path.split("/"))


def providers() -> dict[str, Provider]:
    """Return every known provider, by name."""
    return {provider.name: provider for provider in (*_WITHOUT_DIALECT, *PROVIDERS)}


def named(names: Collection[str]) -> list[Provider]:
    return [provider for name, provider in providers().items() if name in names]


def can_be_served(provider: Provider) -> bool:
    """Say whether variables can point its clients at us, so that `--provider` accepts it."""
    return bool(provider.url_variables and provider.key_headers)


def own_url(provider: Provider, base_url: str) -> str:
    """Return our URL for its clients. A provider that copies a dialect gets a path of its own."""
    return (
        base_url if provider in PROVIDERS else f"{base_url.removesuffix('/v1')}/{provider.name}/v1"
    )


def owning(host: str) -> Provider | None:
    """Return the provider whose real API is at this host."""
    return next((provider for provider in providers().values() if provider.owns(host)), None)
