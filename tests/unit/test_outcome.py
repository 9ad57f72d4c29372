"""How an app ended."""

import subprocess
import sys

import pytest

from tooldrill.harness.targets import exits


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("{}['a']", "crashed"),
        ("import json; json.loads('')", "crashed"),
        ("import pydantic; pydantic.TypeAdapter(int).validate_python('x')", "crashed"),
        ("class Mine(ValueError): pass\nraise Mine('two\\nlines')", "gave_up"),
        ("class Mine(Exception): pass\ntry: 1 / 0\nexcept Exception: raise Mine", "gave_up"),
        ("raise ExceptionGroup('g', [KeyError(1)])", "gave_up"),
        ("class Mine(Exception): pass\nraise ExceptionGroup('g', [Mine()])", "gave_up"),
    ],
)
def test_a_traceback_and_its_exception_get_the_same_verdict(code, kind):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    with pytest.raises(Exception) as caught:
        exec(code, {"__name__": "__main__"})
    printed, raised = exits.of_exit(1, "", done.stderr, code), exits.of_exception(caught.value)
    assert (printed.kind, raised.kind) == (kind, kind)
    assert printed.exception == raised.exception
