"""An audit from the command line, compared with one plain run of its app."""

import json
import subprocess
import sys
from functools import partial
from itertools import pairwise
from pathlib import Path

from common import ENV, medians, row, seconds
from servers import free_port, started, tooldrill

from tooldrill.harness.settings import Settings
from tooldrill.harness.targets import environment
from tooldrill.mockserver.dialects import FAULTS

ROOT = Path(__file__).resolve().parents[1]
CLIENTS = ROOT / "tests" / "clients"
FAILURES = {name for name, fault in FAULTS.items() if fault.effect == "failure"}
SHORTEST_WAIT = 1  # seconds. A shorter gap between two requests may be work
sys.path.append(str(ROOT))

import dev  # noqa: E402


def waits_in(report):
    """Return the seconds for which each drill kept the app waiting, if it did.

    A wait is a long silence after a failure: a 429 that names a wait, a back-off or a stall.
    """
    waits = {}
    for run in report["runs"]:
        times = [*(step["seconds"] for step in run["timeline"]), run["seconds"]]
        for step, (began, ended) in zip(run["timeline"], pairwise(times), strict=False):
            is_last = step is run["timeline"][-1]  # what follows it is the app's exit
            may_wait = step["fault"] == "stall" or (step["fault"] in FAILURES and not is_last)
            if may_wait and ended - began >= SHORTEST_WAIT:
                waits[run["name"]] = waits.get(run["name"], 0) + ended - began
    return waits


def compare(folder, title, app, tool, rounds=3):
    """Time an audit, with and without the drills that wait, against one plain run of its app.

    The plain run makes one call and gets its answer, from a server that is already up.
    """
    steps, port = folder / "one_call.json", free_port()
    steps.write_text(json.dumps([{"call": tool}, {"say": "Done."}]))
    quiet = {"cwd": folder, "stdin": subprocess.DEVNULL, "capture_output": True}
    pointed = {**ENV, **environment.for_elsewhere(f"http://127.0.0.1:{port}/v1", Settings())}
    command = [sys.executable, "-m", "tooldrill", "audit", "--stub-tools", "--jobs=2"]

    def audit(*options):
        done = subprocess.run([*command, *options, "--", *app, "{prompt}"], env=ENV, **quiet)
        assert done.returncode < 2 and b"starts cold" not in done.stderr, done.stderr

    audit("--json=audit.json")  # this also writes the bytecode that the timed runs need
    report = json.loads((folder / "audit.json").read_bytes())
    waits = waits_in(report)
    played = [run["name"] for run in report["runs"] if run["timeline"]]
    working = [f"--drill={name}" for name in played if name not in waits]
    plain = partial(subprocess.run, [*app, "Hello"], env=pointed, check=True, **quiet)
    with started(tooldrill(steps), port):
        took = medians(
            rounds,
            whole=partial(seconds, audit),
            work=partial(seconds, audit, *working),
            plain=partial(seconds, plain),
        )
    theirs = f"one plain run {took['plain']:.2f} s"
    waited = ", ".join(f"{name} {spent:.1f} s" for name, spent in waits.items()) or "none"
    name = f"{title}: all {len(played)} drills (waits: {waited})"
    row(name, f"{took['whole']:.1f} s", theirs, took["whole"] / took["plain"])
    name = f"{title}: the {len(working)} drills that do not wait"
    row(name, f"{took['work']:.1f} s", theirs, took["work"] / took["plain"], 6)


def measure(folder):
    weather = [sys.executable, ROOT / "examples" / "weather_app.py"]
    compare(folder, "the README's audit, `--jobs 2`", weather, "get_weather")
    python = dev.installed(ROOT / ".envs" / "langchain", CLIENTS / "envs" / "langchain.txt")
    langchain = [python, CLIENTS / "apps" / "with_langchain.py"]
    compare(folder, "an audit of an app on LangChain", langchain, "geocoding")
