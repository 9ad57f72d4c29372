"""A watched function looks and behaves as it did, in a Python that has nothing but the spy."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT

# Further interpreters to try, as in TOOLDRILL_TEST_PYTHONS="python3.13 python3.14".
PYTHONS = [sys.executable, *os.environ.get("TOOLDRILL_TEST_PYTHONS", "").split()]


@pytest.mark.parametrize("python", PYTHONS)
def test_the_app_cannot_feel_the_spy(python, tmp_path):
    shutil.copytree(ROOT / "harness" / "spy", tmp_path / "spy")
    shutil.copy(Path(__file__).parents[1] / "support" / "introspection.py", tmp_path)
    command = [python, "-S", "-W", "error", "introspection.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (done.stderr, done.stdout) == ("", "all the same\n")
