"""The variables that point an app at tooldrill, and keep it from spending money elsewhere."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Literal

from tooldrill.harness.settings import Settings
from tooldrill.mockserver.dialects import DEFAULT, PROVIDERS, Provider, known
from tooldrill.mockserver.http.origins import is_loopback
from tooldrill.mockserver.support.redact import DUMMY

from . import env_files, preloading, roots, tracing
from .preload.addresses import address_of
from .preload.process import RULES_VARIABLE, URL_VARIABLE

Changes = dict[str, str | None]  # to the environment. None unsets a variable
Address = tuple[str, int]
# served: its clients get our URL. withheld: they get no real key. left: the user said to leave it,
# or it may be needed for a recording.
Treatment = Literal["served", "withheld", "left"]

LOOPBACK = ("127.0.0.1", "localhost")
_EARLIER = "TOOLDRILL_EARLIER_"
_ANY_ROOT = "http://tooldrill.invalid"
_NO_SETTINGS = Settings()
_applied: list[Changes] = []


def earlier(name: str) -> str:
    """Return a variable's value from before any drill, also in a process that a drill started."""
    return os.environ.get(_EARLIER + name, os.environ.get(name, ""))


def has_changed(name: str) -> bool:
    """Say whether a drill has set this variable."""
    return _EARLIER + name in os.environ


def users(name: str) -> str:
    """Return the user's value of a variable: the earlier one, unless they have set it over ours."""
    now = os.environ.get(name)
    ours = next((changes[name] for changes in reversed(_applied) if name in changes), now)
    return (os.environ.get(_EARLIER + name, now) if now == ours else now) or ""


def dummy_key() -> str:
    return f"{DUMMY}{os.urandom(6).hex()}0"


def treatments(settings: Settings, *, recording: bool) -> dict[Provider, Treatment]:
    """Return what a drill does with each known provider."""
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
        # A server on loopback may be a gateway, which has the real key and needs none from the app.
        urls = filter(None, map(users, provider.url_variables))
        has_gateway = any(is_loopback(address_of(url)[0]) for url in urls)
        return "served" if has_dialect or has_gateway else "withheld"

    return {provider: treatment(provider) for provider in known.providers().values()}


def url_variables(settings: Settings, *, recording: bool) -> list[str]:
    """Return the names of those that hold our URL."""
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
    """Return the changes that point an app at `base_url` and withhold its real keys.

    `arguments` are those of the app's command. With none, the app is in this process.
    """
    found: Changes = {}
    # An app may pick its provider by the keys that are set, so only one in use gets a dummy. The
    # rest are empty, which keeps a `.env` file that we did not find from filling them in.
    in_use = {entry.name for entry in env_files.entries(arguments)}
    intercepted = [known.owning(host) for host in settings.intercept]
    for provider, how in treatments(settings, recording=recording).items():
        if how == "served":
            found.update(_served(provider, base_url, key, in_use, recording=recording))
        elif how == "withheld":
            needed = provider in intercepted or bool(settings.base_url_variables)
            for name in provider.key_headers:
                found[name] = key if needed or name in in_use or users(name) else ""
        else:  # undo what an enclosing drill did to it
            names = [*provider.key_headers, *provider.all_url_variables, *provider.unset]
            found.update({n: users(n) or None for n in names if has_changed(n)})
        for name in provider.other_keys:
            if how != "left" and not recording and (name in in_use or users(name)):
                found[name] = key
            elif has_changed(name):
                found[name] = users(name) or None
    found.update(dict.fromkeys(settings.base_url_variables, base_url))
    found = {**with_earlier(found), **tracing.VARIABLES, **_loopback_past_proxies()}
    found[URL_VARIABLE] = base_url
    # A command's roots are in an environment that we cannot see, so it gets no such saving.
    if not (arguments or os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")):
        if folders := roots.quick_folders():
            found.update(with_earlier({"SSL_CERT_DIR": folders}))
    return found


def _served(
    provider: Provider, base_url: str, key: str, in_files: Collection[str], *, recording: bool
) -> Changes:
    found: Changes = {name: "" if name in in_files else None for name in provider.unset}
    url = known.own_url(provider, base_url) if recording else base_url
    for name, value in provider.variables(url, key, earlier, recording=recording).items():
        # Old SDKs take an empty key for a real one, and fail on the header that they make of it.
        found[name] = value or (key if name in in_files and not recording else None)
    for name in provider.other_urls:
        if name in in_files or users(name):
            found[name] = url.removesuffix("/v1")
    return found


def for_elsewhere(base_url: str, settings: Settings) -> dict[str, str]:
    """Return the variables for an app whose environment we do not know. None of ours is copied."""
    found, key = dict(tracing.VARIABLES), dummy_key()
    left, chosen = known.named(settings.leave_providers), known.named([settings.provider])
    for provider in known.providers().values():
        if provider not in left:
            found.update(dict.fromkeys([*provider.key_headers, *provider.unset], ""))
            if provider in (*PROVIDERS, *chosen):
                given = provider.variables(base_url, key, lambda _: "", recording=False)
                found.update({name: value or key for name, value in given.items()})
    return {**found, **dict.fromkeys(settings.base_url_variables, base_url)}


def with_earlier(changes: Changes) -> Changes:
    """Add to these changes the variables that remember what each one replaces."""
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
    """Return our own environment with these changes, for another process."""
    env = {k: v for k, v in {**os.environ, **changes}.items() if v is not None}
    return {**env, **preloading.loaders(env)} if RULES_VARIABLE in changes else env


@contextmanager
def replaced(variables: Mapping[str, str]) -> Iterator[None]:
    """Set some variables that no SDK reads, and put them back afterwards."""
    before = {name: os.environ.get(name) for name in variables}
    _set(variables)
    try:
        yield
    finally:
        _set(before)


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
    _set(new)
    for provider in PROVIDERS:
        provider.refresh_clients(old, new)


def _set(changes: Mapping[str, str | None]) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
