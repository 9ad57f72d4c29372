"""`[tool.tooldrill]` in pyproject.toml."""

import re

import pytest

from support import ROOT
from support.inprocess import cli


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
    done = cli("lint", ROOT / "scenarios" / "tokyo-map.yaml", cwd=tmp_path)
    assert done.returncode == 2
    assert re.search(said, done.stderr)
