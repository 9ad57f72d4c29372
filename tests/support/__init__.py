"""Helpers that several test files share."""

import contextlib
import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from . import tripped

ROOT = Path(__file__).resolve().parents[2]
TRAFFIC = ROOT.parent / "shared" / "traffic"

needs_traffic = pytest.mark.skipif(
    not TRAFFIC.is_dir(), reason="other people's recorded traffic is not part of this repository"
)


def needs(*modules):
    """Skips a test that needs one of the dev extras where that is not installed."""
    missing = [name for name in modules if not find_spec(name)]
    reason = f"needs {', '.join(missing)}: pip install '.[dev]'"
    return pytest.mark.skipif(bool(missing), reason=reason)


def slow(*values, marks=()):
    """A parameter that only `python dev.py slow` runs."""
    return pytest.param(*values, marks=[pytest.mark.slow, *marks])


def clean_environment():
    """No test may see a real key or URL, and none needs this machine's own TLS roots or proxy."""
    prefixes = ("OPENAI_", "AZURE_OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_", "SSL_CERT_")
    for name in list(os.environ):
        upper = name.upper()
        if upper.startswith(prefixes) or upper.endswith("_PROXY") or upper.startswith("GITHUB_"):
            del os.environ[name]


def cli_process(*arguments, cwd=ROOT, env=None, timeout=120):
    """Run a command in a process of its own. Where that adds nothing, use `inprocess.cli`."""
    return subprocess.run(
        [sys.executable, "-m", "tooldrill", *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
    )


def spelt(findings):
    """The checks of a report's or a drill's findings, a warning's with a ? after it."""
    pairs = [
        (f["check"], f["severity"]) if isinstance(f, dict) else (f.check, f.severity)
        for f in findings
    ]
    tripped.SEEN.update(check for check, _ in pairs)
    return [check + {"error": "", "warning": "?"}[severity] for check, severity in pairs]


def found_in(report):
    """Every finding in a JSON report, as `spelt` gives them."""
    return [
        c for run in json.loads(Path(report).read_bytes())["runs"] for c in spelt(run["findings"])
    ]


def checks_in(report, severity="error"):
    """The check ids of one severity in a JSON report."""
    runs = json.loads(Path(report).read_bytes())["runs"]
    found = {f["check"] for run in runs for f in run["findings"] if f["severity"] == severity}
    tripped.SEEN.update(found)
    return found


def findings_of(app, *script, **keys):
    """Run an app under a drill. Gives its findings' checks, a warning's with a ? after it."""
    from tooldrill import Drill, DrillFailed

    drill = Drill()
    try:
        with drill:
            drill.play(*script, **keys)
            app()
    except DrillFailed:
        pass
    except Exception:
        if not drill.runs:
            raise
    return spelt(drill.runs[0].findings)


@contextlib.contextmanager
def serving(*arguments, cwd=ROOT):
    """A real `tooldrill serve`. Gives its base URL."""
    command = [sys.executable, "-m", "tooldrill", "serve", "--port=0", *map(str, arguments)]
    with subprocess.Popen(command, cwd=cwd, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def tiny_app(changes=""):
    """The command of the tiny app. `changes` is code that runs first, and may replace `Tiny`."""
    start = f"import sys; sys.path.append({str(Path(__file__).parent)!r}); from tiny import *"
    ask = "print(Tiny().ask(os.environ['TOOLDRILL_PROMPT']))"
    return [sys.executable, "-S", "-c", f"{start}\n{changes}\n{ask}"]


def example(name):
    return [sys.executable, ROOT / "examples" / f"{name}_app.py", "{prompt}"]
