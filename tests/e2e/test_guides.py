"""The tutorial and each recipe work as written, in an empty folder."""

import pytest

from support import ROOT, guides

pytestmark = pytest.mark.slow
RECIPES = guides.recipes(ROOT / "docs" / "recipes.md")


def test_the_tutorial(tmp_path):
    guides.follow((ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8"), tmp_path)


@pytest.mark.parametrize(
    "title",
    [
        pytest.param(title, marks=[pytest.mark.clients] * ("npm install" in text))
        for title, text in RECIPES.items()
    ],
)
def test_a_recipe(title, tmp_path):
    assert "```sh" in RECIPES[title]
    guides.follow(RECIPES[title], tmp_path)
