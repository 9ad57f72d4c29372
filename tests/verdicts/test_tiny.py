"""The tiny app is correct, so that a finding in a test built on it comes from that test."""

from support import found_in, spelt, tiny_app
from support.inprocess import cli, run_pytest


def test_it_passes_the_whole_audit():
    result = run_pytest("""
import tooldrill
from support import tiny

@tooldrill.audit(tools=[tiny.lookup])
def test_it():
    tiny.Tiny().ask()
""")
    assert set(result.parseoutcomes()) == {"passed", "skipped"}
    assert [check for run in result.runs for check in spelt(run["findings"])] == []


def test_as_a_command_with_and_without_a_flaw(tmp_path):
    audit = "audit", "--all-tools", "--drill=same_tool_twice", "--json", tmp_path / "r.json", "--"
    assert (cli(*audit, *tiny_app()).returncode, found_in(tmp_path / "r.json")) == (0, [])
    assert cli(*audit, *tiny_app("Tiny.answer = lambda self, calls: None")).returncode == 1
    assert found_in(tmp_path / "r.json") == ["protocol.unanswered_call"]
