"""What the default audit says of each correct loop. `python dev.py pin` writes it down anew."""

import yaml

from . import ROOT, clean_environment, habits, spelt
from .inprocess import run_pytest
from .loops import Loop

FILE = ROOT / "tests" / "verdicts" / "habits.yaml"
HEADER = """\
# The verdict of each drill on each correct loop of tests/support/habits.py: ok, skipped, or its
# findings, with a ? after a warning. `Loop` has every drill. Another loop has only those in which
# it differs from its base class. Written by `python dev.py pin`; read the diff before you commit.
"""
LOOPS = [*habits.WATCHED, *habits.UNWATCHED]
AUDIT = """
import tooldrill
from support import habits, tools

@tooldrill.audit(tools={tools})
def test_it():
    habits.{name}().ask()
"""


def audit(loop):
    """Gives pytest's result, and the verdicts by drill."""
    tools = "['lookup', 'note']" if loop in habits.UNWATCHED else "[tools.lookup, tools.note]"
    result = run_pytest(AUDIT.format(tools=tools, name=loop.__name__), "-q")
    verdicts = {}
    for run in result.runs:
        words = ["skipped"] * (run["status"] == "skipped") + spelt(run["findings"])
        verdicts[run["name"].partition("[")[2].removesuffix("]")] = " ".join(words) or "ok"
    return result, verdicts


def read(loop):
    pins = yaml.load(FILE.read_bytes(), yaml.CSafeLoader)
    lineage = reversed(loop.__mro__[:-1])
    return {drill: verdict for each in lineage for drill, verdict in pins[each.__name__].items()}


def write():
    found, pins = {loop: audit(loop)[1] for loop in LOOPS}, {}
    for loop, verdicts in found.items():
        base = {} if loop is Loop else found[loop.__base__]
        pins[loop.__name__] = {d: v for d, v in verdicts.items() if v != base.get(d)}
    FILE.write_text(HEADER + yaml.dump(pins, sort_keys=False, width=1000), encoding="utf-8")


if __name__ == "__main__":
    clean_environment()
    write()
