"""Each reported bug is found, under the right check, and nothing else is but what is pinned."""

import contextlib

import pytest

import tooldrill
from support import bugs, offline, spelt, tools
from support.inprocess import run_pytest

ALL_AUDITS = """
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
AUDIT = """
import tooldrill
from support import bugs, tools

loop, drill, _ = bugs.BY_DRILL[{name!r}]

@tooldrill.audit(tools=[tools.lookup, tools.note], drills=[drill])
def test_it():
    loop().ask()
"""


@pytest.mark.parametrize("name", bugs.BY_DRILL)
def test_the_audit_finds_the_bug(name):
    loop, drill, checks = bugs.BY_DRILL[name]
    chosen = getattr(loop, "audited", [tools.lookup, tools.note])
    result = offline.audit(lambda: loop().ask(), *chosen, drills=[drill])
    assert sorted(spelt(result.findings)) == checks


@pytest.mark.parametrize(
    ("name", "outcome"), [("OnlyFirstCall", "failed"), ("DropsText", "passed")]
)
def test_an_error_fails_the_test_and_a_warning_does_not(name, outcome):
    result = run_pytest(AUDIT.format(name=name))
    result.assert_outcomes(**{outcome: 1})
    assert spelt(result.runs[0]["findings"]) == bugs.BY_DRILL[name][2]


@pytest.mark.slow
def test_a_real_socket_gives_the_same_findings():
    result = run_pytest(ALL_AUDITS, "--tb=no")
    found = {run["name"].partition("::")[2]: sorted(spelt(run["findings"])) for run in result.runs}
    assert found == {
        f"test_{n}[{drill}]": checks for n, (_, drill, checks) in bugs.BY_DRILL.items()
    }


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
