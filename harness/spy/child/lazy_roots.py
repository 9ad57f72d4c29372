"""Reading a bundle of TLS roots when a context first needs them, and not when it is made.

Each new HTTP client parses the whole bundle, which is a third of a warm run, though it only talks
to us in the clear. The same roots are trusted as before.
"""

from __future__ import annotations

import os
import re
import sys
import threading
from collections.abc import Callable
from typing import Any

_BUNDLE = re.compile(r"-packages/.*/cacert\.pem$|^/(etc|usr)/.*\.(pem|crt)$")
_NEEDING = ("_wrap_socket", "_wrap_bio", "get_ca_certs", "cert_store_stats")
_WAITING = "_tooldrill_roots"
_lock = threading.Lock()


def install() -> None:
    """Only where a library has imported `ssl`. Twice does no harm."""
    context = getattr(sys.modules.get("ssl"), "SSLContext", None)
    if context is None or context.__module__ != "ssl" or "load_verify_locations" in vars(context):
        return
    native = context.__base__

    def load_verify_locations(
        self: Any, cafile: Any = None, capath: Any = None, cadata: Any = None
    ) -> None:
        if _is_bundle(cafile):
            vars(self).setdefault(_WAITING, []).append(os.path.abspath(cafile))
            if not (capath or cadata):
                return
            cafile = None
        native.load_verify_locations(self, cafile, capath, cadata)

    context.load_verify_locations = load_verify_locations
    for name in _NEEDING:
        setattr(context, name, _after_loading(native, name))


def _is_bundle(file: Any) -> bool:
    """An installed one: the app may delete a file of its own once it is loaded."""
    return isinstance(file, str) and bool(_BUNDLE.search(file)) and os.path.isfile(file)


def _after_loading(native: Any, name: str) -> Callable[..., Any]:
    def load_first(self: Any, *arguments: Any, **keywords: Any) -> Any:
        with _lock:
            for path in vars(self).pop(_WAITING, ()):
                native.load_verify_locations(self, path)
        return getattr(native, name)(self, *arguments, **keywords)

    return load_first
