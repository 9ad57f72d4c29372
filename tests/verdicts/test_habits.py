"""The whole default audit finds no error in a correct loop, and only the pinned warnings."""

import pytest

from support import habits, pinned, slow

# One for each wire form, and one that echoes no id. The rest are slow.
QUICK = [
    habits.Loop,
    habits.RetriesByItself,
    habits.ChainedResponses,
    habits.LegacyWindow,
    habits.AllInProse,
]


@pytest.mark.parametrize(
    "loop",
    [loop if loop in QUICK else slow(loop) for loop in pinned.LOOPS],
)
def test_a_correct_loop(loop):
    result, verdicts = pinned.audit(loop)
    # This holds whatever is pinned, so that no error can be pinned by mistake.
    assert set(result.parseoutcomes()) == {"passed", "skipped"}, result.stdout.str()
    assert verdicts == pinned.read(loop), "if the change is meant, run: python dev.py pin"
