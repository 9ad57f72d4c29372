"""`[tool.tooldrill]` in pyproject.toml."""

import pytest

from tooldrill.harness import settings
from tooldrill.mockserver.errors import UsageError


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ("timout = 5", r"pyproject.toml:2: .*Did you mean 'timeout'\?"),
        ("allow = ['no_cap']", r"Did you mean 'terminate.no_cap'\?"),
        ("redact = ['(']", "is not a regular expression"),
        ("warnings_fail = 'yes'", "expected true or false"),
    ],
)
def test_a_mistake_in_the_settings(tmp_path, table, said):
    (tmp_path / "pyproject.toml").write_text(f"[tool.tooldrill]\n{table}")
    with pytest.raises(UsageError, match=said):
        settings.load(tmp_path)
