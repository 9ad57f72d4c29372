"""Each reported bug is found, under the right check, and nothing else is but what is pinned."""

import contextlib
import functools

import pytest

import tooldrill
from support import bugs, spelt, tools
from support.inprocess import run_pytest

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


@functools.cache
def audited():
    return run_pytest(AUDITS, "--tb=no")


@pytest.mark.parametrize("name", bugs.BY_DRILL)
def test_the_audit_finds_the_bug(name):
    _, drill, checks = bugs.BY_DRILL[name]
    (run,) = [run for run in audited().runs if run["name"].endswith(f"::test_{name}[{drill}]")]
    assert sorted(spelt(run["findings"])) == checks


def test_an_error_fails_the_test_and_a_warning_does_not():
    passed = sum(all(c.endswith("?") for c in checks) for *_, checks in bugs.BY_DRILL.values())
    audited().assert_outcomes(passed=passed, failed=len(bugs.BY_DRILL) - passed)


def test_the_slow_tool_is_slow_in_the_first_of_two_calls():
    result = run_pytest("""
import time, tooldrill
from support import loops, tools

@tooldrill.audit(tools=[tools.lookup], drills=["tool_slow"])
def test_it():
    class Timed(loops.Loop):
        def run(self, name, arguments):
            began, result = time.monotonic(), super().run(name, arguments)
            seconds.append(time.monotonic() - began)
            return result

    seconds = []
    Timed().ask()
    assert len(seconds) == 2 and seconds[0] >= 0.025
""")
    result.assert_outcomes(passed=1)


@pytest.mark.parametrize("name", bugs.BY_SCENARIO)
def test_a_scenario_finds_the_bug(name):
    loop, scenario, checks = bugs.BY_SCENARIO[name]
    with contextlib.suppress(tooldrill.DrillFailed), tooldrill.Drill() as drill:
        drill.play(scenario)
        drill.watch(tools.lookup, tools.note)
        loop().ask()
    assert sorted(spelt(drill.runs[0].findings)) == checks
