"""Removing secrets from text, for cassettes and reports alike."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import parse_qsl, quote

from .model import Incoming

MARK = "[REDACTED]"
DUMMY = "sk-tooldrill-"  # how the keys start that we give an app
_SHORTEST = 8  # a "key" such as `test` or `ollama` is a placeholder, and also a word
_CREDENTIAL = re.compile(
    r"auth|key|token|secret|password|signature|^sig$|organization|project", re.I
)
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"  # also after an escape, in JSON inside JSON
_KEY_SHAPED = (
    _START + r"(?:sk-|[sr]k_live_|xox[a-z]-)[\w*-]{16,}",
    _START + r"(?:gsk_|xai-|hf_|gh[pousr]_|github_pat_|pplx-|nvapi-)[A-Za-z0-9]{20}[\w-]*",
    r"\borg-[A-Za-z0-9]{24}\b|\bproj_[A-Za-z0-9]{24}\b",
    r"AIza[\w-]{35}|\b(?:AKIA|ASIA)[0-9A-Z]{16}\b",
    r"(?<![\w-])eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}",
    r"(?<=Bearer )[\w.~+/-]{20,}=*",
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?",
)
_BUILT_IN = re.compile("|".join(_KEY_SHAPED), re.ASCII)


@lru_cache(maxsize=256)
def is_credential(name: str) -> bool:
    return bool(_CREDENTIAL.search(name)) and "idempotency" not in name


def credentials(incoming: Incoming) -> list[str]:
    """The secrets that a request's headers and query carry."""
    fields = [*incoming.headers.items(), *parse_qsl(incoming.query)]
    return [value.rpartition(" ")[2] for name, value in fields if is_credential(name)]


class Redactor:
    def __init__(self, secrets: Iterable[str] = (), patterns: Iterable[str] = ()) -> None:
        self.secrets: list[str] = []
        self._patterns = [_BUILT_IN, *map(re.compile, patterns)]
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
        found = (m.span() for pattern in self._patterns for m in pattern.finditer(text) if m[0])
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
