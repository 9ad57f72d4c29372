"""The tutorial and each recipe work as written, in an empty folder.

Run these with `-m guides`. CI follows the same guides in `dev.py wheel`, from a clean install.
"""

import pytest

from support import guides

GUIDES = guides.texts()


@pytest.mark.guides
@pytest.mark.parametrize("title", GUIDES)
def test_a_guide(title, tmp_path):
    assert "```sh" in GUIDES[title]
    guides.follow(GUIDES[title], tmp_path)
