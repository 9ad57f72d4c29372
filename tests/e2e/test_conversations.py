"""The Hypothesis strategy for whole conversations."""

import contextlib

import httpx2
import openai
import pytest
from hypothesis import given, settings

import tooldrill
from support import bugs, tools
from support.loops import Loop, Responses, Streamed
from tooldrill.strategies import conversations


@pytest.mark.parametrize("loop", [Loop, Streamed, Responses])
@settings(max_examples=20)
@given(script=conversations(tools.TOOLS))
def test_a_correct_loop_survives_any_conversation(loop, script):
    giving_up = contextlib.suppress(tools.GaveUp, openai.APIError, httpx2.HTTPError)
    with giving_up, tooldrill.Drill() as drill:
        drill.play(script)
        drill.watch(tools.lookup, tools.note)
        loop().ask()
    assert drill.runs[0].ok


def test_a_failure_shrinks_to_its_cause():
    tried = []

    @given(conversations(tools.TOOLS, faults=()))
    def test(script):
        tried.append(script)
        with tooldrill.Drill() as drill:
            drill.play(script)
            bugs.OnlyFirstCall().ask()

    with pytest.raises(tooldrill.DrillFailed, match="protocol.unanswered_call"):
        test()
    assert [len(step.calls) for step in tried[-1].steps] == [2, 0]
