"""Helpers that several test files share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TRAFFIC = ROOT.parent / "shared" / "traffic"

needs_traffic = pytest.mark.skipif(
    not TRAFFIC.is_dir(), reason="other people's recorded traffic is not part of this repository"
)


def tooldrill(*arguments, cwd=ROOT, env=None, timeout=120):
    """Run the real command line."""
    return subprocess.run(
        [sys.executable, "-m", "tooldrill", *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
    )


def checks_in(report, severity="error"):
    """The check ids of one severity in a JSON report."""
    runs = json.loads(Path(report).read_bytes())["runs"]
    return {f["check"] for run in runs for f in run["findings"] if f["severity"] == severity}
