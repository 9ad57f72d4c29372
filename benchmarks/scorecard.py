"""Audit the ten clients' apps, and print the results for docs/reference/clients.md.

python dev.py scorecard [CLIENT]...
"""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support import clients  # noqa: E402

REPORTS = ROOT / ".envs" / "scorecards"


def audit(client):
    report = REPORTS / f"{client}.json"
    options = ["--all-tools", "--jobs=2", "--timeout=30", f"--json={report}"]
    streams = ["--stream"] if client == "llama_index" else []  # as it does by default
    command = [sys.executable, "-m", "tooldrill", "audit", *options, "--"]
    subprocess.run([*command, *clients.command(client), *streams], stdout=subprocess.DEVNULL)
    return json.loads(report.read_bytes())


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |")


def main():
    reports = {client: audit(client) for client in sys.argv[1:] or clients.CLIENTS}
    print("| client | version | passed | warned | failed | skipped |\n|---|---|--:|--:|--:|--:|")
    for client, report in reports.items():
        counts = (report["counts"][key] for key in ("passed", "warned", "failed", "skipped"))
        row(clients.CLIENTS[client][0], clients.version(client), *counts)
    print("\n| client | error | drills |\n|---|---|---|")
    for client, report in reports.items():
        errors = {}
        for run in report["runs"]:
            for finding in run["findings"]:
                if finding["severity"] == "error":
                    errors.setdefault(finding["check"], {})[run["name"]] = None
        for check, drills in errors.items():
            row(clients.CLIENTS[client][0], f"`{check}`", ", ".join(drills))


if __name__ == "__main__":
    main()
