"""The variables that point an app at tooldrill, and keep it from spending money elsewhere."""

from __future__ import annotations

import ipaddress
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Literal
from urllib.parse import urlsplit

from tooldrill.harness.settings import Settings
from tooldrill.mockserver.dialects import DEFAULT, PROVIDERS, Provider, known
from tooldrill.mockserver.support.redact import DUMMY

from . import env_files, roots, tracing

Changes = dict[str, str | None]  # to the environment. None unsets a variable
Address = tuple[str, int]
# served: its clients get our URL. withheld: they get no real key. own_mock: the user points it at
# loopback. left: the user said to leave it, or it may be needed for a recording.
Treatment = Literal["served", "withheld", "own_mock", "left"]

LOOPBACK = ("127.0.0.1", "localhost")
_EARLIER = "TOOLDRILL_EARLIER_"
_ANY_ROOT = "http://tooldrill.invalid"
_NO_SETTINGS = Settings()
_applied: list[Changes] = []


def earlier(name: str) -> str:
    """A variable as it was before any drill, also in a process that a drill started."""
    return os.environ.get(_EARLIER + name, os.environ.get(name, ""))


def has_changed(name: str) -> bool:
    """Whether a drill has set this variable."""
    return _EARLIER + name in os.environ


def users(name: str) -> str:
    """The user's own value: the earlier one, unless they have set it again over ours."""
    now = os.environ.get(name)
    ours = next((changes[name] for changes in reversed(_applied) if name in changes), now)
    return (os.environ.get(_EARLIER + name, now) if now == ours else now) or ""


def dummy_key() -> str:
    return f"{DUMMY}{os.urandom(6).hex()}0"


@lru_cache(maxsize=256)
def address_of(url: str) -> Address:
    try:
        parts = urlsplit(url)
        return parts.hostname or "", parts.port or (80 if parts.scheme == "http" else 443)
    except ValueError:
        return "", 0


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def treatments(settings: Settings, *, recording: bool) -> dict[Provider, Treatment]:
    """What a drill does with each known provider."""
    left = known.named(settings.leave_providers)
    chosen = [DEFAULT.provider, *known.named([settings.provider, *settings.served])]

    def treatment(provider: Provider) -> Treatment:
        has_dialect = provider in PROVIDERS
        if provider in left:
            return "left"
        if provider in chosen:
            return "served"
        if recording and not has_dialect:
            return "left"
        if any(is_loopback(address_of(u)[0]) for u in map(users, provider.url_variables) if u):
            return "own_mock"
        return "served" if has_dialect else "withheld"

    return {provider: treatment(provider) for provider in known.providers().values()}


def url_variables(settings: Settings, *, recording: bool) -> list[str]:
    """The names of those that hold our URL."""
    served = [p for p, how in treatments(settings, recording=recording).items() if how == "served"]
    given = (p.variables(f"{_ANY_ROOT}/v1", "", earlier, recording=False) for p in served)
    names = [name for each in given for name, value in each.items() if value.startswith(_ANY_ROOT)]
    return [*names, *settings.base_url_variables]


def variables(
    base_url: str,
    key: str,
    settings: Settings = _NO_SETTINGS,
    *,
    recording: bool = False,
    arguments: Sequence[str] = (),
) -> Changes:
    """`arguments` are those of the app's command. With none, the app is in this process."""
    found: Changes = {}
    # An app may pick its provider by the keys that are set, so only one in use gets a dummy. The
    # rest are empty, which keeps a `.env` file that we did not find from filling them in.
    in_use = {entry.name for entry in env_files.entries(arguments)}
    intercepted = [known.owning(host) for host in settings.intercept]
    for provider, how in treatments(settings, recording=recording).items():
        if how == "served":
            found.update({name: "" if name in in_use else None for name in provider.unset})
            url = known.own_url(provider, base_url) if recording else base_url
            found.update(provider.variables(url, key, earlier, recording=recording))
        elif how == "withheld":
            needed = provider in intercepted or bool(settings.base_url_variables)
            for name in provider.key_headers:
                found[name] = key if needed or name in in_use or users(name) else ""
        else:  # undo what an enclosing drill did to it
            names = [*provider.key_headers, *provider.url_variables, *provider.unset]
            found.update({n: users(n) or None for n in names if has_changed(n)})
    found.update(dict.fromkeys(settings.base_url_variables, base_url))
    found = {**with_earlier(found), **tracing.VARIABLES, **_loopback_past_proxies()}
    # A command's roots are in an environment that we cannot see, so it gets no such saving.
    if not (arguments or os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")):
        if folders := roots.quick_folders():
            found.update(with_earlier({"SSL_CERT_DIR": folders}))
    return found


def for_elsewhere(base_url: str, settings: Settings) -> dict[str, str]:
    """For an app whose environment we do not know. They hold nothing of our own."""
    found, key = dict(tracing.VARIABLES), dummy_key()
    left, chosen = known.named(settings.leave_providers), known.named([settings.provider])
    for provider in known.providers().values():
        if provider not in left:
            found.update(dict.fromkeys([*provider.key_headers, *provider.unset], ""))
            if provider in (*PROVIDERS, *chosen):
                found.update(provider.variables(base_url, key, lambda _: "", recording=False))
    return {**found, **dict.fromkeys(settings.base_url_variables, base_url)}


def with_earlier(changes: Changes) -> Changes:
    """These changes, and a note of what each replaces."""
    return {**changes, **{_EARLIER + name: earlier(name) for name in changes}}


def _loopback_past_proxies() -> Changes:
    # Clients build a transport for each entry, so add none where there is no proxy to avoid.
    named = any(os.environ.get(n) or os.environ.get(n.upper()) for n in ("http_proxy", "all_proxy"))
    if not named and sys.platform.startswith("linux"):  # elsewhere the system may name one
        return {}
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if direct != "*":
        direct = ",".join(dict.fromkeys(filter(None, [*direct.split(","), *LOOPBACK])))
    return with_earlier({"NO_PROXY": direct, "no_proxy": direct})


def whole(changes: Changes) -> dict[str, str]:
    """Our own environment with these changes, for another process."""
    return {k: v for k, v in {**os.environ, **changes}.items() if v is not None}


@contextmanager
def applied(changes: Changes) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in changes}
    _change(before, changes)
    _applied.append(changes)
    try:
        with tracing.off():
            yield
    finally:
        _applied.remove(changes)
        _change(changes, before)


def _change(old: Changes, new: Changes) -> None:
    for name, value in new.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    for provider in PROVIDERS:
        provider.refresh_clients(old, new)
