"""Each reported bug is found, under the right check."""

import contextlib
import json

import pytest

import tooldrill
from support import ROOT, bugs, tools

AUDITS = """
import tooldrill
from support import bugs, tools

def audited(loop, drill):
    @tooldrill.audit(tools=getattr(loop, 'audited', [tools.lookup, tools.note]), drills=[drill])
    def test():
        loop().ask()
    return test

for name, (loop, drill, _) in bugs.BY_DRILL.items():
    globals()[f"test_{name}"] = audited(loop, drill)
"""


def spelt(check, severity):
    return check + "?" * (severity == "warning")


def test_the_audit_finds_each_bug(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    pytester.makepyfile(AUDITS)
    result = pytester.runpytest_subprocess("--drill-json=report.json", "--tb=no")
    runs = json.loads((pytester.path / "report.json").read_bytes())["runs"]
    found = {
        run["name"].partition("::test_")[2].partition("[")[0]: [
            spelt(f["check"], f["severity"]) for f in run["findings"]
        ]
        for run in runs
    }
    missed = {n: found[n] for n, (_, _, check) in bugs.BY_DRILL.items() if check not in found[n]}
    assert missed == {}
    failed = sum(any(not check.endswith("?") for check in checks) for checks in found.values())
    result.assert_outcomes(failed=failed, passed=len(found) - failed)


@pytest.mark.parametrize("name", bugs.BY_SCENARIO)
def test_a_scenario_finds_the_bug(name):
    loop, scenario, check = bugs.BY_SCENARIO[name]
    with contextlib.suppress(tooldrill.DrillFailed), tooldrill.Drill() as drill:
        drill.play(scenario)
        drill.watch(tools.lookup, tools.note)
        loop().ask()
    assert check in [spelt(f.check, f.severity) for f in drill.runs[0].findings]
