"""The whole default audit finds no error in a correct loop, whatever its habits."""

import pytest

import tooldrill
from support import habits, tools


@pytest.mark.parametrize("loop", habits.WATCHED)
@tooldrill.audit(tools=[tools.lookup, tools.note])
def test_with_the_spy(loop):
    loop().ask()


@pytest.mark.parametrize("loop", habits.UNWATCHED)
@tooldrill.audit(tools=["lookup", "note"])
def test_from_the_wire_alone(loop):
    loop().ask()
