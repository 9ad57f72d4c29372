"""Preparing an exchange for writing: its secrets are removed, and its JSON is indented."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl, urlencode

from tooldrill.mockserver import dialects
from tooldrill.mockserver.support import secret_labels, secrets
from tooldrill.mockserver.support.edits import Edit, applied
from tooldrill.mockserver.support.redact import MARK, Redactor

from . import bodies
from .envelope import Envelope
from .interactions import Interaction

_HEADERS = ("content-type", "x-request-id", "retry-after", "retry-after-ms")
_URL = re.compile(r"(?:(\w+://)([^/?]*@)?([^/?]*?)(:\d+)?(?=[/?]|$))?([^?]*)\??(.*)", re.DOTALL)
_ADDRESS = re.compile(r"[\d.]+|\[.*\]")
_BY_CHANCE = 8  # in binary data, a match of fewer characters is noise


def scrubbed(interaction: Interaction, redactor: Redactor) -> Interaction:
    _learn_secrets(interaction, redactor)
    editor, envelope = _Hider(redactor), Envelope(interaction)
    request, response = interaction.request, interaction.response
    if editor.may_change(request):
        request = bodies.edited(request, editor, envelope.in_request)
    if editor.may_change(response):
        response = bodies.edited(response, editor, envelope.in_reply, envelope.kind_of_reply)
    return replace(
        interaction,
        uri=scrubbed_url(interaction.uri, redactor),
        asked=scrubbed_url(interaction.asked, redactor),
        request=bodies.laid_out(request),
        # Any other reply may be a file, which must come back byte for byte.
        response=bodies.laid_out(response) if envelope.of_model else response,
        request_headers=_headers(interaction.request_headers, redactor),
        headers=_headers(interaction.headers, redactor),
    )


def _learn_secrets(interaction: Interaction, redactor: Redactor) -> None:
    """Learn the secrets that only their key gives away, since values are edited alone."""
    redactor.look_again()
    for body in (interaction.request, interaction.response):
        redactor.learn_from_body(bodies.parsed(body))
        redactor.learn(filter(secrets.is_random, secret_labels.in_text(bodies.as_text(body))))


def scrubbed_url(url: str, redactor: Redactor, *, marking: bool = False) -> str:
    """Remove a URL's secrets. With `marking`, show where each was, so it can be put back."""
    found = _URL.fullmatch(url)
    assert found is not None
    scheme, user, host, port, path, query = (part or "" for part in found.groups())
    host = host if _ADDRESS.fullmatch(host) else redactor.text(host)
    fields = []
    for name, value in parse_qsl(query, keep_blank_values=True):
        shown = redactor.text(value)
        if not secrets.is_credential(name, value):
            fields.append((name, shown))
        elif marking:
            fields.append((name, MARK))
    user = f"{MARK}@" if user and marking else ""
    head, version, rest = [*re.split(r"(/v\d\w*)(?=/|$)", path, maxsplit=1), "", ""][:3]
    path = redactor.text(head) + version + redactor.text(rest)
    query = f"?{urlencode(fields, safe='[]')}" if fields else ""
    return f"{scheme}{user}{host}{port}{path}{query}"


def _headers(given: dict[str, str], redactor: Redactor) -> dict[str, str]:
    kept = [*_HEADERS, *(name for p in dialects.PROVIDERS for name in p.kept_headers)]
    strict = redactor.without_patterns()  # these hold nothing of the app's, and steer its client
    return {name: strict.text(given[name]) for name in kept if name in given}


class _Hider:
    hides = True

    def __init__(self, redactor: Redactor) -> None:
        self._redactor, self._strict = redactor, redactor.without_patterns()

    def may_change(self, body: bytes) -> bool:
        """Search the whole body at once. Most hold no secret, and a walk is far slower."""
        if not isinstance(document := bodies.parsed(body), dict):
            return True
        texts = list(map(str, bodies.leaves(document)))
        if self._strict.finds_any("\n".join(texts)):
            return True
        patterns = self._redactor.patterns
        escaped = (text for text in texts if "\\" in text) if patterns else ()
        return any(any(map(p.search, texts)) for p in patterns) or any(map(self.edits, escaped))

    def edits(self, text: str) -> list[Edit]:
        return self._redactor.edits(text)

    def scalar(self, key: str, value: Any, *, fixed: bool) -> Any:
        if isinstance(value, str):
            return (self._strict if fixed else self._redactor).text(value)
        return MARK if not fixed and self._redactor.hides_number(value) else value

    def binary(self, data: bytes) -> bytes:
        text = bodies.as_text(data)
        edits = self._redactor.edits(text, shortest=_BY_CHANCE)
        return applied(text, edits).encode("utf-8", "surrogateescape")
