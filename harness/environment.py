"""The variables that point an app at tooldrill, and keep it from reaching anything else."""

from __future__ import annotations

import os
import re
import ssl
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from tooldrill.mockserver.redact import DUMMY

OPENAI = "https://api.openai.com/v1"
_EARLIER = "TOOLDRILL_EARLIER_"
_KEYS = ("OPENAI_API_KEY", "AZURE_OPENAI_API_KEY")
_URLS = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
_AZURE = "AZURE_OPENAI_ENDPOINT"
_TYPE = "OPENAI_API_TYPE"
_LOOPBACK = ("127.0.0.1", "localhost")
_QUIET = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


def earlier(name: str) -> str:
    """A variable as it was before any drill, also in a process that a drill started."""
    return os.environ.get(_EARLIER + name, os.environ.get(name, ""))


def earlier_urls() -> list[str]:
    """Where a client that was built too early would go."""
    return [earlier(_URLS[0]) or OPENAI, *filter(None, map(earlier, (_URLS[1], _AZURE)))]


def upstream() -> str:
    return next(filter(None, map(earlier, _URLS)), OPENAI)


def real_credentials() -> dict[str, str]:
    """By the header that carries them."""
    key, azure = map(earlier, _KEYS)
    return {
        k: v for k, v in {"authorization": key and f"Bearer {key}", "api-key": azure}.items() if v
    }


def dummy_key() -> str:
    return f"{DUMMY}{os.urandom(6).hex()}0"


def variables(base_url: str, key: str, *, recording: bool = False) -> dict[str, str]:
    found = {_EARLIER + name: earlier(name) for name in (*_KEYS, *_URLS, _AZURE, _TYPE)}
    found.update({name: (recording and earlier(name)) or key for name in _KEYS})
    found.update(dict.fromkeys(_URLS, base_url), **_QUIET)
    found[_AZURE] = base_url.removesuffix("/v1")
    found["OPENAI_API_VERSION"] = os.environ.get("OPENAI_API_VERSION") or "2024-10-21"
    # With both kinds of key, the SDK's module-level client refuses to guess which is meant.
    on_azure = recording and earlier(_AZURE) and not earlier(_KEYS[0])
    found[_TYPE] = earlier(_TYPE) or ("azure" if on_azure else "openai")
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if direct != "*":
        direct = ",".join(dict.fromkeys(filter(None, [*direct.split(","), *_LOOPBACK])))
    # Clients build a transport for each entry, so add none where there is no proxy to avoid.
    if any(os.environ.get(n) or os.environ.get(n.upper()) for n in ("http_proxy", "all_proxy")) or (
        not sys.platform.startswith("linux")  # elsewhere the system's settings may name one
    ):
        found["NO_PROXY"] = found["no_proxy"] = direct
    if not (os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")) and _roots():
        found["SSL_CERT_DIR"] = _roots()
    return found


@cache
def _roots() -> str:
    """The system's own folder of TLS roots, where it has one that OpenSSL can search.

    Each new client otherwise parses every root, which takes longer than a whole test. Given a
    folder, it looks one up when it needs it, and verifies as before.
    """
    folder = Path(ssl.get_default_verify_paths().openssl_capath or "")
    names = os.listdir(folder) if folder.is_absolute() and folder.is_dir() else []
    hashed = sum(bool(re.fullmatch(r"[0-9a-f]{8}\.\d", name)) for name in names)
    return str(folder) if hashed >= 50 else ""  # fewer would be additions to a bundle


@contextmanager
def applied(changes: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in changes}
    os.environ.update(changes)
    _retype(before[_TYPE], changes[_TYPE])
    try:
        yield
    finally:
        _retype(changes[_TYPE], before[_TYPE])
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _retype(old: str | None, new: str | None) -> None:
    """The SDK reads this variable only at import. A value that the app gave it stays."""
    if getattr(sdk := sys.modules.get("openai"), "api_type", "") == old:
        sdk.api_type = new  # type: ignore[union-attr]
