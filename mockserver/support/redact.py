"""Removing secrets from text, for cassettes and reports alike."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from urllib.parse import parse_qsl, quote

MARK = "[REDACTED]"
DUMMY = "sk-tooldrill-"  # how the keys start that we give an app
_SHORTEST = 8  # a "key" such as `test` or `ollama` is a placeholder, and also a word
_CREDENTIAL = re.compile(
    r"auth|key|token|secret|password|signature|^sig$|organization|project", re.I
)
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"  # also after an escape, in JSON inside JSON
# The prefixes of keys, and what follows them.
_KEY_SHAPED = {
    "sk- sk_live_ rk_live_ xoxb- xoxp-": r"[\w*-]{16,}",
    "gsk_ xai- hf_ ghp_ gho_ ghs_ github_pat_ pplx- nvapi-": r"[A-Za-z0-9]{20}[\w-]*",
    "org- proj_": r"[A-Za-z0-9]{24}\b",
    "AIza": r"[\w-]{35}",
    "AKIA ASIA": r"[0-9A-Z]{16}\b",
    "eyJ": r"[\w-]{10,2000}\.eyJ[\w-]{10,}\.[\w-]{10,}",
    "Bearer": r" [\w.~+/-]{20,}=*",
    "-----BEGIN": r"[A-Z ]{0,20}PRIVATE KEY-----[^-]*(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?",
}
_BUILT_IN = [
    (prefix, f"{_START}{prefix}{rest}")
    for prefixes, rest in _KEY_SHAPED.items()
    for prefix in prefixes.split()
]


@lru_cache(maxsize=256)
def is_credential(name: str) -> bool:
    return bool(_CREDENTIAL.search(name)) and "idempotency" not in name


def credentials(headers: Mapping[str, str], query: str) -> list[str]:
    """The secrets that a request's headers and query carry."""
    fields = [*headers.items(), *parse_qsl(query)]
    return [value.rpartition(" ")[2] for name, value in fields if is_credential(name)]


class Redactor:
    def __init__(self, secrets: Iterable[str] = (), patterns: Iterable[str] = ()) -> None:
        self.secrets: list[str] = []
        self._patterns = list(map(re.compile, patterns))
        self.learn(secrets)

    def learn(self, secrets: Iterable[str]) -> None:
        for secret in secrets:
            if len(secret) >= _SHORTEST and secret not in self.secrets:
                self.secrets.append(secret)
                forms = dict.fromkeys([secret, quote(secret, safe=""), secret.replace("/", "\\/")])
                self._patterns.append(re.compile("|".join(map(re.escape, forms))))

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where the secrets are, in order and with no overlap."""
        merged: list[tuple[int, int]] = []
        # Looking for a prefix first is a hundred times faster than its pattern.
        patterns = [re.compile(p, re.ASCII) for prefix, p in _BUILT_IN if prefix in text]
        found = (m.span() for p in patterns + self._patterns for m in p.finditer(text) if m[0])
        for start, end in sorted(found):
            if merged and start < merged[-1][1]:
                merged[-1] = merged[-1][0], max(end, merged[-1][1])
            else:
                merged.append((start, end))
        return merged

    def text(self, text: str) -> str:
        return self.pieces([text])[0]

    def pieces(self, pieces: list[str]) -> list[str]:
        """Redact the fragments of one text, whose secrets may lie across them."""
        whole = "".join(pieces)
        spans = self.spans(whole)[::-1]
        if not spans:
            return pieces
        cleaned, at, end = [], 0, 0
        for piece in pieces:
            end += len(piece)
            kept = []
            while spans and spans[-1][0] < end:
                start, after = spans.pop()
                kept += [whole[at:start], MARK]
                at = after
            cleaned.append("".join(kept) + whole[at:end])
            at = max(at, end)
        return cleaned
