"""OpenAI, and Azure's copy of it."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from tooldrill.mockserver.dialects.provider import Earlier, Provider
from tooldrill.mockserver.model import Incoming, Wire
from tooldrill.mockserver.support import sse, values

from . import embeddings, frames, moderations

_AZURE = "AZURE_OPENAI_ENDPOINT"
_LITELLMS_AZURE = "AZURE_API_BASE"
_TYPE = "OPENAI_API_TYPE"
_MODELS = ("gpt-4o", "gpt-4o-mini", "gpt-4.1", "gpt-4.1-mini", "gpt-5", "gpt-5-mini")
_PARTIAL_EVENTS = (".delta", ".partial_image")  # of audio and images too
_DEPLOYMENT = re.compile(r"/deployments/([^/]+)/")
_MODELS_PATH = re.compile(r"/models(?:/(.+?))?/?$")


class _OpenAI(Provider):
    def variables(
        self, base_url: str, key: str, earlier: Earlier, *, recording: bool
    ) -> dict[str, str]:
        # With both kinds of key, the SDK's module-level client refuses to guess which is meant.
        on_azure = recording and earlier(_AZURE) and not earlier("OPENAI_API_KEY")
        return {
            **super().variables(base_url, key, earlier, recording=recording),
            _AZURE: base_url.removesuffix("/v1"),
            _TYPE: earlier(_TYPE) or ("azure" if on_azure else "openai"),
            "OPENAI_API_VERSION": earlier("OPENAI_API_VERSION") or "2024-10-21",
        }

    def refresh_clients(self, old: Mapping[str, str | None], new: Mapping[str, str | None]) -> None:
        sdk: Any = sys.modules.get("openai")
        if getattr(sdk, "api_type", "") == old[_TYPE]:  # a value that the app gave it stays
            sdk.api_type = new[_TYPE]

    def upstream(self, path: str, given: str | None, earlier: Earlier) -> str:
        usual = super().upstream(path, given, earlier)
        if not path.startswith("/openai/"):
            return usual
        azure = earlier(_AZURE) or earlier(_LITELLMS_AZURE)
        return (not given and azure) or urlsplit(usual)._replace(path="/").geturl()

    def breaks_off(self, stream: bytes) -> bool:
        if sse.is_done(stream):
            return False
        # Some servers send no [DONE]. Each choice has then had its reason to finish.
        finished: dict[str, bool] = {}
        kind = ""
        for event in sse.events(stream):
            kind = values.as_str(event.get("type"))
            for choice in values.dicts(event.get("choices")):
                index = str(choice.get("index") or 0)
                finished[index] = finished.get(index) or bool(choice.get("finish_reason"))
        return not all(finished.values()) or kind.endswith(_PARTIAL_EVENTS)

    def answer(self, incoming: Incoming) -> Wire | None:
        path, posted = incoming.path, incoming.method == "POST"
        if posted and path.endswith("/embeddings"):
            deployment = _DEPLOYMENT.search(path)
            return embeddings.answer(
                values.loaded(incoming.body), deployment[1] if deployment else ""
            )
        if posted and path.endswith("/moderations"):
            return moderations.answer(values.loaded(incoming.body))
        return _models(path) if incoming.method == "GET" else None


def _models(path: str) -> Wire | None:
    """Answer with the list of models, or with any one model that is asked for."""
    if not (found := _MODELS_PATH.search(path)):
        return None
    models = [
        {"id": name, "object": "model", "created": 1715367049, "owned_by": "system"}
        for name in ([found[1]] if found[1] else _MODELS)
    ]
    return frames.plain(models[0] if found[1] else {"object": "list", "data": models})


OPENAI = _OpenAI(
    "openai",
    "https://api.openai.com/v1",
    ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    {"OPENAI_API_KEY": ("authorization", "Bearer "), "AZURE_OPENAI_API_KEY": ("api-key", "")},
    ("openai-version",),
    hosts=("*.api.openai.com", "*.openai.azure.com"),
    other_keys=("AZURE_API_KEY", "AZURE_OPENAI_AD_TOKEN", "AZURE_AD_TOKEN", "OPENAI_ADMIN_KEY"),
    other_urls=(_AZURE, _LITELLMS_AZURE),
)
