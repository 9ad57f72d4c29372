"""The variables that point an app at tooldrill, and keep it from reaching anything else."""

from __future__ import annotations

import os
import re
import ssl
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from tooldrill.mockserver.dialects import PROVIDERS
from tooldrill.mockserver.support.redact import DUMMY

Changes = dict[str, str | None]  # to the environment. None unsets a variable

_EARLIER = "TOOLDRILL_EARLIER_"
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
    return [url for provider in PROVIDERS for url in provider.earlier_urls(earlier)]


def real_credentials() -> dict[str, str]:
    """By the header that carries them."""
    return {k: v for provider in PROVIDERS for k, v in provider.credentials(earlier).items()}


def dummy_key() -> str:
    return f"{DUMMY}{os.urandom(6).hex()}0"


def variables(base_url: str, key: str, *, recording: bool = False) -> Changes:
    found: Changes = {}
    for provider in PROVIDERS:
        found.update(dict.fromkeys(provider.unset))
        found.update(provider.variables(base_url, key, earlier, recording=recording))
    found.update({_EARLIER + name: earlier(name) for name in found}, **_QUIET)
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


def whole(changes: Changes) -> dict[str, str]:
    """Our own environment with these changes, for another process."""
    return {k: v for k, v in {**os.environ, **changes}.items() if v is not None}


@contextmanager
def applied(changes: Changes) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in changes}
    _change(before, changes)
    try:
        yield
    finally:
        _change(changes, before)


def _change(old: Changes, new: Changes) -> None:
    for name, value in new.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    for provider in PROVIDERS:
        provider.refresh_clients(old, new)
