"""A failure of ours fails the run, and is not blamed on the app."""

import pytest

import tooldrill
from support import findings_of
from support.loops import Loop
from tooldrill.harness.judge.properties import results
from tooldrill.mockserver import dialects

CALL = {"call": "lookup", "args": {"city": "Paris"}}
SAY = {"say": "Sunny."}


def test_our_own_failure_is_blamed_on_us(monkeypatch):
    monkeypatch.setattr(dialects, "render", None)
    failing = pytest.raises(tooldrill.DrillFailed, match="protocol.internal_error")
    with failing as caught, tooldrill.Drill() as drill:
        drill.play(SAY)
        Loop().ask()
    assert {finding.blame for finding in caught.value.findings} == {"tooldrill"}


def test_a_failure_in_a_check_fails_the_run_and_blames_us(monkeypatch):
    monkeypatch.setattr(results, "constant_words", None)
    assert findings_of(lambda: Loop().ask(), CALL, {"say": "Hi"}) == ["protocol.internal_error"]
