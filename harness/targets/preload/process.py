"""Guards a Python process by the rules in its environment. `guard.cjs` does the same for Node."""

from __future__ import annotations

import json
import os
import sys
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import wraps
from types import FunctionType
from typing import Any

from .addresses import LOCAL, address_of
from .sockets import SocketWatch, WrongBaseUrl

RULES_VARIABLE = "TOOLDRILL_GUARD"
URL_VARIABLE = "TOOLDRILL_BASE_URL"
_SEPARATORS = {"PYTHONPATH": os.pathsep, "NODE_OPTIONS": " "}
_hooks: list[object] = []  # keeps each alive for as long as this module is


class _Guard:
    def __init__(self, rules: dict[str, Any]) -> None:
        self._rules = rules
        self._ours, self._allowed, self._blocked = (
            {tuple(address) for address in rules[key]} for key in ("ours", "allowed", "barred")
        )
        self._overrides: dict[tuple[str, int], str] = {}  # with the variable that was set to each
        for name in rules["variables"]:
            address = address_of(os.environ.get(name, ""))
            if not (rules["may_start_with_own_server"] and address[0] == LOCAL):
                self._overrides.setdefault(address, name)

    def see_variable(self, name: str, value: str) -> None:
        if name in self._rules["variables"]:
            self._overrides.setdefault(address_of(value), name)

    def check(self, address: tuple[str, int], peer: tuple[str, int] | None) -> None:
        host, port = address
        # The app may run a drill of its own, which has another server.
        ours = {*self._ours, address_of(os.environ.get(URL_VARIABLE, ""))}
        if not host or address in ours or (peer and peer[0] and peer in ours):
            return
        if host in self._rules["intercepted"] and port == 443:
            barred = peer is not None
        else:
            barred = address not in self._allowed and (
                address in self._blocked
                or address in self._overrides
                or any(fnmatchcase(host, pattern) for pattern in self._rules["hosts"])
            )
        if barred:
            with suppress(OSError), open(self._rules["log"], "a", encoding="utf-8") as log:
                log.write(json.dumps([host, port, self._overrides.get(address, "")]) + "\n")
            raise WrongBaseUrl(
                f"tooldrill stopped a connection to {host}:{port}, which may be a real model API."
            )


def guard() -> None:
    """Guard this process until it ends."""
    rules = json.loads(os.environ[RULES_VARIABLE])
    proxies = _do_without_our_proxy(rules["proxy_variables"])
    guard_children(os.environ[RULES_VARIABLE], lambda: proxies)
    own = _Guard(rules)
    on_event = SocketWatch(own.check).on_event

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "os.putenv":
            own.see_variable(*map(os.fsdecode, arguments))
        else:
            on_event(event, arguments)

    _hooks.append(hook)
    _add_weakly(hook)


def _add_weakly(hook: Callable[[str, tuple[Any, ...]], None]) -> None:
    """Add an audit hook that keeps no module alive while Python exits.

    An app may have patched a module that we use. If that outlived the others, so would the app's
    own objects, and their finalisers would run too late.
    """
    alive = weakref.ref(hook)

    def call(event: str, arguments: tuple[Any, ...]) -> None:
        if event.startswith(("socket.", "os.putenv")) and (found := alive()):
            found(event, arguments)

    sys.addaudithook(FunctionType(call.__code__, {}, closure=call.__closure__))


def _do_without_our_proxy(variables: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """Give Python's own clients the user's proxy back. C libraries and children keep ours.

    Each variable is given with our value and the user's. Return those that were changed.
    """
    changed = {name: pair for name, pair in variables.items() if os.environ.get(name) == pair[0]}
    for name, (ours, users) in changed.items():
        if users is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = users
        os.putenv(name, ours)
    return changed


def with_guard(env: Mapping[str, str], rules: str) -> dict[str, str]:
    """Add the guard to an environment that lacks it, as an MCP server's does."""
    loaders = json.loads(rules)["loaders"] if rules and RULES_VARIABLE not in env else {}
    guarded = {**env, RULES_VARIABLE: rules} if loaders else dict(env)
    for name, loader in loaders.items():
        if loader not in env.get(name, ""):
            guarded[name] = _SEPARATORS[name].join(filter(None, [loader, env.get(name)]))
    return guarded


def guard_children(rules: str, hidden: Callable[[], Mapping[str, list[Any]]]) -> Callable[[], None]:
    """Guard each child that is given an environment of its own. Return what undoes this.

    `hidden` is called before any child starts. It gives the variables that children inherit and
    `os.environ` does not show, each with both values. A copy of `os.environ` gets those, and any
    other environment gets the guard.
    """
    import subprocess

    popen: Any = subprocess.Popen
    if not isinstance(popen, type):  # a test has put a mock in its place
        return lambda: None
    start = popen.__init__  # type: ignore[misc]

    @wraps(start)
    def starting(*arguments: Any, **options: Any) -> None:
        env, pairs = options.get("env"), hidden()
        if isinstance(env, Mapping) and all(isinstance(name, str) for name in env):
            if RULES_VARIABLE in env:
                ours = {name: pair[0] for name, pair in pairs.items() if env.get(name) == pair[1]}
                options["env"] = {**env, **ours}
            else:
                options["env"] = with_guard(env, rules)
        start(*arguments, **options)

    popen.__init__ = starting  # type: ignore[misc]
    return lambda: setattr(popen, "__init__", start)
