"""A made-up provider, so that no test of the guard or the proxy names a real host."""

import pytest

from tooldrill.mockserver.dialects import Provider, known

ACME = Provider(
    "acme", "https://api.acme.test/v1", ("ACME_URL",), {"ACME_KEY": ("authorization", "Bearer ")}
)


@pytest.fixture
def acme(monkeypatch):
    """Known, and with no dialect."""
    monkeypatch.setattr(known, "_WITHOUT_DIALECT", (*known._WITHOUT_DIALECT, ACME))
