"""What the default audit says of each correct loop. `python dev.py pin` writes it down anew."""

import yaml

from . import ROOT, clean_environment, habits, offline, tools
from .loops import Loop

FILE = ROOT / "tests" / "verdicts" / "habits.yaml"
HEADER = """\
# The verdict of each drill on each correct loop of tests/support/habits.py: ok, skipped, or its
# findings, with a ? after a warning. `Loop` has every drill. Another loop has only those in which
# it differs from its base class. Written by `python dev.py pin`; read the diff before you commit.
"""
LOOPS = [
    each for each in vars(habits).values() if isinstance(each, type) and issubclass(each, Loop)
]


def audit(loop):
    """The verdict of each drill."""
    chosen = ["lookup", "note"] if loop in habits.UNWATCHED else [tools.lookup, tools.note]
    return offline.audit(lambda: loop().ask(), *chosen).verdicts


def read(loop):
    pins = yaml.load(FILE.read_bytes(), yaml.CSafeLoader)
    assert loop.__name__ in pins, f"{loop.__name__} is not pinned. Run: python dev.py pin"
    lineage = reversed(loop.__mro__[:-1])
    return {drill: verdict for each in lineage for drill, verdict in pins[each.__name__].items()}


def write():
    found, pins = {loop: audit(loop) for loop in LOOPS}, {}
    for loop, verdicts in found.items():
        base = {} if loop is Loop else found[loop.__base__]
        pins[loop.__name__] = {d: v for d, v in verdicts.items() if v != base.get(d)}
    FILE.write_text(HEADER + yaml.dump(pins, sort_keys=False, width=1000), encoding="utf-8")


if __name__ == "__main__":
    clean_environment()
    write()
