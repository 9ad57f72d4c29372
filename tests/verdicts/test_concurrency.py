"""Many conversations at once under one drill, with nothing to tell them apart but their history."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support import slow, tools
from support.habits import ChainedResponses, LegacyWindow
from support.loops import Loop


@pytest.mark.parametrize("loop", [Loop, LegacyWindow, ChainedResponses])
@pytest.mark.parametrize("question", ["The same", slow("Number {}")])
@pytest.mark.parametrize("fault", ["text_with_calls", "rate_limit", "truncated_json"])
def test_each_comes_out_right(drill, loop, question, fault):
    first = {"call": "lookup", "args": {"city": "Paris"}, "fault": fault}
    drill.play(first, {"call": "lookup", "args": {"city": "Rome"}}, {"say": "In ${lookup.city}"})
    drill.watch(tools.lookup)
    with ThreadPoolExecutor(20) as pool:
        assert set(pool.map(lambda n: loop().ask(question.format(n)), range(20))) == {"In Rome"}
