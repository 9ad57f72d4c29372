"""`returns` can ask for a part of a result."""

import contextlib

import pytest

import tooldrill
from support.tapes import loop, tool

FILES = {"folder": "/home/ann/shop/out", "files": [{"name": "東京.pdf", "pages": 3}, {"name": "b"}]}


@pytest.mark.parametrize(
    ("result", "wanted", "unwanted"),
    [
        ("Order A-17 has\nshipped.", {"contains": "has shipped"}, {"contains": "was lost"}),
        (FILES, {"contains": "東京"}, {"contains": "大阪"}),
        (FILES, {"folder": {"contains": "shop/out"}}, {"files": {"contains": "shop/out"}}),
        (FILES, {"files": {"contains": {"pages": 3}}}, {"files": {"contains": {"pages": 4}}}),
        (FILES, {"files": [{"name": {"contains": ".pdf"}}, {}]}, {"files": [{"contains": "b"}]}),
        ([1, 2, 3], {"contains": [3, 1]}, {"contains": [3, 4]}),
        ({"contains": True, "n": 1}, {"contains": True}, {"contains": False}),
    ],
    ids=range(7),
)
def test_a_part_is_found_and_a_missing_one_is_an_error(result, wanted, unwanted):
    def checks(returns):
        drill = tooldrill.Drill()
        with contextlib.suppress(tooldrill.DrillFailed), drill:
            drill.play({"call": "look", "returns": returns}, {"say": "Done"})
            loop("Look", lambda *_: result, [tool("look")])
        return [(finding.check, finding.severity) for finding in drill.runs[0].findings]

    assert checks(wanted) == []
    assert checks(unwanted) == [("dispatch.wrong_result", "error")]
