"""The whole default audit finds no error in a correct loop, and only the pinned warnings."""

import pytest

from support import habits, offline, pinned, slow

CORE = ["single_call", "two_rounds", "endless_calls", "cut_off", "unknown_tool", "rate_limit"]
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
    verdicts = pinned.audit(loop)
    # These hold whatever is pinned, so that no error and no idle audit can be pinned by mistake.
    found = {word for verdict in verdicts.values() for word in verdict.split()}
    assert all(word.endswith("?") for word in found - {"ok", "skipped"})
    assert "skipped" not in {verdicts[drill] for drill in CORE}
    assert sum(verdict != "skipped" for verdict in verdicts.values()) > 35
    assert verdicts == pinned.read(loop), "if the change is meant, run: python dev.py pin"


def test_a_transcript_answers_a_call_that_has_no_marker_though_no_tool_is_watched():
    result = offline.audit(
        lambda: habits.WrapsUpFromATranscript().ask(), drills=["literal_strings"]
    )
    assert result.verdicts == {"literal_strings": "ok"}
