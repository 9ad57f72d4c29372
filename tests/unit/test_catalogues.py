"""No check goes untested."""

from support import ROOT
from tooldrill.harness.judge.verdict import all_checks
from tooldrill.mockserver.dialects import RULES


def test_every_check_is_named_by_some_test():
    tests = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "tests").glob("*/*.py"))
    assert [
        c for c in all_checks() if c not in tests and c.removeprefix("protocol.") not in RULES
    ] == []
