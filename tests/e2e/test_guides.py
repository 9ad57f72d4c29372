"""The tutorial and each recipe work as written, in an empty folder."""

import shutil

import pytest

from support import ROOT, guides

pytestmark = pytest.mark.slow
RECIPES = guides.recipes(ROOT / "docs" / "recipes.md")


def test_the_tutorial(tmp_path):
    guides.follow((ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8"), tmp_path)


@pytest.mark.parametrize("title", RECIPES)
def test_a_recipe(title, tmp_path):
    if "npm install" in RECIPES[title] and not shutil.which("npm"):
        pytest.skip("needs Node.js")
    assert "```sh" in RECIPES[title]
    guides.follow(RECIPES[title], tmp_path)
