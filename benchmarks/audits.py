"""An audit from the command line, over one plain run of its app."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

from common import ENV, medians, row, seconds
from servers import free_port, started, tooldrill

from tooldrill.harness.settings import Settings
from tooldrill.harness.targets import environment

ROOT = Path(__file__).resolve().parents[1]
CLIENTS = ROOT / "tests" / "clients"
sys.path.append(str(ROOT))

import dev  # noqa: E402


def compare(folder, title, app, tool, rounds=3):
    """The plain run makes one call and gets its answer, from a server that is already up."""
    steps, port = folder / "one_call.json", free_port()
    steps.write_text(json.dumps([{"call": tool}, {"say": "Done."}]))
    quiet = {"cwd": folder, "stdin": subprocess.DEVNULL, "capture_output": True}
    pointed = {**ENV, **environment.for_elsewhere(f"http://127.0.0.1:{port}/v1", Settings())}
    command = [sys.executable, "-m", "tooldrill", "audit", "--all-tools", "--jobs=2"]

    def audit():
        done = subprocess.run([*command, "--", *app, "{prompt}"], env=ENV, **quiet)
        assert done.returncode < 2 and b"starts cold" not in done.stderr, done.stderr

    plain = partial(subprocess.run, [*app, "Hello"], env=pointed, check=True, **quiet)
    with started(tooldrill(steps), port):
        plain()  # so that both find their bytecode
        took = medians(rounds, audit=partial(seconds, audit), plain=partial(seconds, plain))
    theirs = f"one plain run {took['plain']:.2f} s"
    row(title, f"{took['audit']:.1f} s", theirs, took["audit"] / took["plain"], 6)


def measure(folder):
    weather = [sys.executable, ROOT / "examples" / "weather_app.py"]
    compare(folder, "the README's audit, `--jobs 2`", weather, "get_weather")
    python = dev.installed(ROOT / ".envs" / "langchain", CLIENTS / "envs" / "langchain.txt")
    langchain = [python, CLIENTS / "apps" / "with_langchain.py"]
    compare(folder, "the same for an app on LangChain", langchain, "geocoding")
